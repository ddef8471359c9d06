/** @import {Draft, LocalImage, Submission} from '../types.js' */
/** @import {Shelf} from '../host/shelf.js' */

/** Stands for the id of the session that the next message will create. */
export const NEW = 'new';

/**
 * Stands for the id of a session from its first message until the host has created it.
 * @param {string} rpcId
 */
export const provisionalId = (rpcId) => `${NEW}-${rpcId}`;

/**
 * Reports whether the host has no such session yet.
 * @param {string} sessionId
 */
export const isLocal = (sessionId) => sessionId.startsWith(NEW);

const PREFIX = 'draft:';
/** Stands between texts that return to one draft. */
const JOINT = '\n\n';

/** @type {Draft} */
export const EMPTY = { text: '', images: [] };

/** @param {Draft} draft */
const isEmpty = ({ text, images }) => !text && images.length === 0;

/** Each session's draft. Every change is on the shelf before it returns, and tabs share them. */
export class Drafts {
  /** @type {Map<string, Draft>} */
  #known = new Map();
  #shelf;

  /** @param {Shelf} shelf */
  constructor(shelf) {
    this.#shelf = shelf;
  }

  /**
   * @param {string} sessionId
   * @returns {Draft}
   */
  get(sessionId) {
    const draft = this.#known.get(sessionId) ?? this.#shelf.read(PREFIX + sessionId) ?? EMPTY;
    this.#known.set(sessionId, draft);
    return draft;
  }

  /**
   * @param {string} sessionId
   * @param {Draft} draft
   */
  set(sessionId, draft) {
    this.#known.set(sessionId, isEmpty(draft) ? EMPTY : draft);
    if (isEmpty(draft)) this.#shelf.remove(PREFIX + sessionId);
    else this.#shelf.write(PREFIX + sessionId, draft);
  }

  /**
   * Puts something back, ahead of whatever has been written since.
   * @param {string} sessionId
   * @param {Draft} earlier
   */
  restore(sessionId, earlier) {
    const later = this.get(sessionId);
    this.set(sessionId, {
      text: [earlier.text, later.text].filter(Boolean).join(JOINT),
      images: [...earlier.images, ...later.images],
      refusal: earlier.refusal ?? later.refusal,
      unsure: earlier.unsure ?? later.unsure,
    });
  }

  /**
   * @param {string} sessionId
   * @param {Partial<Draft>} change
   */
  change(sessionId, change) {
    this.set(sessionId, { ...this.get(sessionId), ...change });
  }

  /**
   * Returns the message that was taken back and that the host may have, if the draft still starts with all of it.
   * @param {string} sessionId
   * @returns {Submission | undefined}
   */
  unsure(sessionId) {
    const draft = this.get(sessionId);
    const { unsure } = draft;
    const hasText = !unsure?.text || (draft.text + JOINT).startsWith(unsure.text + JOINT);
    return hasText && unsure?.images.every((image) => holds(draft, image)) ? unsure : undefined;
  }

  /**
   * Takes out what has been sent, and leaves whatever has been added since.
   * @param {string} sessionId
   * @param {Draft} used
   */
  consume(sessionId, used) {
    const { text, images } = this.get(sessionId);
    this.set(sessionId, {
      text: text.startsWith(used.text) ? text.slice(used.text.length).trimStart() : text,
      images: images.filter((image) => !holds(used, image)),
    });
  }

  /**
   * @param {string} from
   * @param {string} to
   */
  move(from, to) {
    const draft = this.get(from);
    if (isEmpty(draft) || from === to) return;
    this.set(from, EMPTY);
    // Another tab may have just done the same.
    if (JSON.stringify(draft) !== JSON.stringify(this.get(to))) this.restore(to, draft);
  }

  /**
   * Notes that another tab has written to the shelf.
   * @param {string} key
   */
  outdate(key) {
    if (key.startsWith(PREFIX)) this.#known.delete(key.slice(PREFIX.length));
  }
}

/**
 * @param {Draft} draft
 * @param {LocalImage} image
 */
export function holds(draft, image) {
  return draft.images.some(({ id }) => id === image.id);
}
