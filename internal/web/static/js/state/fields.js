/** @import {Shelf} from '../host/shelf.js' */
/** @import {Drafts} from './drafts.js' */

const PREFIX = 'field:';

/**
 * Text that was typed about a waiting message or an open question, whose id it has.
 * @typedef {{sessionId: string, id: string, text: string}} Field
 */

/** Keeps what is typed outside the composer, as drafts are kept. Text whose subject has gone moves to the draft. */
export class Fields {
  /** @type {Map<string, Field>} */
  #fields;
  #shelf;
  #drafts;

  /**
   * @param {Shelf} shelf
   * @param {Drafts} drafts
   */
  constructor(shelf, drafts) {
    this.#shelf = shelf;
    this.#drafts = drafts;
    this.#fields = new Map(shelf.readAll(PREFIX).map((field) => [field.id, field]));
  }

  /** @param {string} id */
  get(id) {
    return this.#fields.get(id)?.text ?? '';
  }

  /**
   * @param {string} sessionId
   * @param {string} id
   * @param {string} text
   */
  set(sessionId, id, text) {
    if (!text) return this.clear(id);
    this.#fields.set(id, { sessionId, id, text });
    this.#shelf.write(PREFIX + id, { sessionId, id, text });
  }

  /** @param {string} id */
  clear(id) {
    this.#fields.delete(id);
    this.#shelf.remove(PREFIX + id);
  }

  /**
   * Hands a field's text to the host, and keeps it if that fails. It is cleared first,
   * since its subject may be seen to go before the answer comes.
   * @param {string} id
   * @param {() => Promise<unknown>} send
   */
  async spend(id, send) {
    const field = this.#fields.get(id);
    this.clear(id);
    try {
      await send();
    } catch (error) {
      if (field) this.set(field.sessionId, id, field.text);
      throw error;
    }
  }

  /**
   * Moves to a session's draft the text of each subject that has gone, and reports whether there was any.
   * @param {string} sessionId
   * @param {(id: string) => boolean} remains
   */
  rescue(sessionId, remains = () => false) {
    const orphans = [...this.#fields.values()].filter((field) => field.sessionId === sessionId && !remains(field.id));
    for (const { id, text } of orphans.reverse()) {
      this.clear(id);
      // Another tab may have just done the same.
      if (!this.#drafts.get(sessionId).text.startsWith(text)) this.#drafts.restore(sessionId, { text, images: [] });
    }
    return orphans.length > 0;
  }

  /**
   * Notes that another tab has written to the shelf.
   * @param {string} key
   */
  outdate(key) {
    if (!key.startsWith(PREFIX)) return;
    const field = this.#shelf.read(key);
    if (field) this.#fields.set(field.id, field);
    else this.#fields.delete(key.slice(PREFIX.length));
  }
}
