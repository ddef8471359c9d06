/** @import {LogEvent, Session} from '../types.js' */
import { Conversation } from '../state/conversation.js';
import { Transcript } from '../state/transcript.js';
import { api } from './api.js';
import { render } from './markdown.js';
import { Refusal } from './request.js';
import { keepOpen } from './socket.js';

/** How many events are read at a time: some 20 plain turns. */
const PAGE = 120;
/** Further behind than this, reading the end of the log afresh is quicker than catching up. */
export const WINDOW = 20 * PAGE;

/**
 * @typedef {object} Needs
 * @property {() => void} changed
 * @property {(session: Session) => Promise<void>} seen
 * @property {() => void} gone
 */

/**
 * Reads a page of events. A webhook whose receiver is down logs hundreds that show as nothing, so it reads past those.
 * @param {(before: number) => Promise<LogEvent[]>} read
 * @param {number} before
 */
export async function readPage(read, before) {
  let events = await read(before);
  for (;;) {
    const [first, telling] = [events[0]?.seq ?? 1, events.filter(({ type }) => !type.startsWith('webhook/')).length];
    if (first <= 1 || telling >= Math.min(PAGE / 2, events.length) || events.length >= WINDOW / 2) return events;
    events = [...(await read(first)), ...events];
  }
}

/** Keeps one session's conversation up to date, through lost connections too. */
export class Follower {
  /** @type {Conversation | undefined} */
  conversation;
  /** @type {string | undefined} Why the host would not show the session. */
  refusal;
  lost = false;
  #closed = new AbortController();
  #readingEarlier = false;
  #kept;
  #id;
  #needs;

  /**
   * @param {string} id
   * @param {Needs} needs
   * @param {Conversation} [kept] What was read when the session was last open.
   */
  constructor(id, needs, kept) {
    this.#kept = kept;
    this.#id = id;
    this.#needs = needs;
    void keepOpen(
      {
        prepare: () => this.#prepare(),
        opened: () => this.#opened(),
        receive: (/** @type {LogEvent[]} */ events) => this.#receive(events),
        lost: (error) => this.#lose(error),
      },
      this.#closed.signal,
    );
  }

  close() {
    this.#closed.abort();
  }

  async readEarlier() {
    const { conversation } = this;
    if (!conversation || conversation.first <= 1 || this.#readingEarlier) return;
    this.#readingEarlier = true;
    try {
      conversation.prepend(await this.#read(conversation.first));
    } finally {
      this.#readingEarlier = false;
    }
  }

  /** Reads back to what a rewind has kept, since all that was read before it may be gone. If that fails, the reader can ask for it. */
  async #readPastRewind() {
    const { conversation } = this;
    for (let first = 0; conversation?.rewoundPastFirst && conversation.first !== first && conversation.seq - conversation.first < WINDOW / 2; ) {
      first = conversation.first;
      await this.readEarlier().catch(() => {});
      this.#needs.changed();
    }
  }

  /** Reads what no event tells. If that fails, so will the socket, which then reads it again. */
  #refresh() {
    api.session(this.#id).then((session) => {
      this.conversation?.refresh(session);
      this.#needs.changed();
    }, () => {});
  }

  async #prepare() {
    const session = await api.session(this.#id);
    const known = this.conversation ?? this.#kept;
    const usable = known && known.seq <= session.seq && session.seq - known.seq <= WINDOW;
    this.conversation = usable ? known : new Conversation(session, await this.#read(session.seq + 1));
    this.conversation.refresh(session);
    this.refusal = undefined;
    this.#needs.changed();
    void this.#readPastRewind();
    await this.#needs.seen(session);
    return `page/sessions/${this.#id}/events?after=${this.conversation.seq}`;
  }

  async #opened() {
    this.lost = false;
    this.#needs.changed();
  }

  /**
   * Reads a page, and has its Markdown rendered first so that nothing shifts once it shows.
   * @param {number} before
   */
  async #read(before) {
    const events = await readPage((seq) => api.events(this.#id, seq, PAGE), before);
    await Promise.all(new Transcript(events).markdown.map((text) => render(text)));
    return events;
  }

  /** @param {LogEvent[]} events */
  #receive(events) {
    const { conversation } = this;
    for (const event of events) conversation?.apply(event);
    if (events.some(({ type }) => type === 'session/rewound')) void this.#readPastRewind();
    // A busy session that sends only heartbeats may have been set aside, and mail means that children have used tokens.
    const silent = events.length === 0 && conversation?.busy;
    if (silent || conversation?.error || events.some(({ type }) => type === 'mail/received')) this.#refresh();
    this.#needs.changed();
  }

  /** @param {unknown} error */
  #lose(error) {
    if (error instanceof Refusal && error.code === 'session/not-found') return this.#needs.gone();
    this.refusal = error instanceof Refusal && error.code && error.code !== 'host/unavailable' ? error.message : undefined;
    this.lost = true;
    this.#needs.changed();
  }
}
