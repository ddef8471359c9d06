/** @import {Ending, Session} from '../types.js' */
import { api } from './api.js';

/** Little follows a turn's end in a log: mail, and changes of settings. */
const TAIL = 20;

/** How the last turn of each idle child ended, which only its own log tells. */
export class Endings {
  /** @type {WeakMap<Session, Ending | undefined>} */
  #endings = new WeakMap();
  #changed;

  /** @param {() => void} changed */
  constructor(changed) {
    this.#changed = changed;
  }

  /**
   * Returns undefined until it has been read, and for a session that has had no turn.
   * @param {Session} session
   */
  of(session) {
    if (!this.#endings.has(session)) void this.#read(session);
    return this.#endings.get(session);
  }

  /** @param {Session} session */
  async #read(session) {
    this.#endings.set(session, undefined);
    // If this fails, so does the feed, which then gives a new view of the session.
    const events = await api.events(session.id, session.seq + 1, TAIL).catch(() => []);
    this.#endings.set(session, events.findLast(({ type }) => type === 'turn/end')?.data.reason);
    this.#changed();
  }
}
