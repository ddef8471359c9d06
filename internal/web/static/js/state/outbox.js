/** @import {Submission, Upload} from '../types.js' */
/** @import {Shelf} from '../host/shelf.js' */
/** @import {Drafts} from './drafts.js' */
import { Refusal, backoff, explain } from '../host/api.js';
import { t } from '../strings.js';
import { NEW } from './drafts.js';

const PREFIX = 'outbox:';
/** The host forgets an rpcId after 7 days. A repeat after that could be a second message. */
const REPEATABLE_MS = 6 * 24 * 3600 * 1000;

/**
 * @typedef {object} Entry
 * @property {Submission} submission
 * @property {boolean} shelved
 * @property {number} [seq] That of its inbox/added event, once the host has answered.
 * @property {string} [trouble] Why the last attempt failed.
 * @property {boolean} [withdrawn]
 * @property {() => void} [retry] Ends the pause between two attempts.
 * @property {() => void} [abandon] Stops waiting for an attempt's answer.
 */

/**
 * @typedef {object} Needs
 * @property {Pick<typeof import('../host/api.js').api, 'create' | 'prompt' | 'command'>} api
 * @property {Shelf} shelf
 * @property {Drafts} drafts
 * @property {() => void} changed
 * @property {(text: string) => void} notify
 * @property {(sessionId: string) => void} created
 */

/**
 * Submissions that the host has not shown to have. Those of one session leave in
 * order. Each is repeated under its rpcId, across reloads too, until the host takes
 * it or refuses it; what is refused goes back to the draft.
 */
export class Outbox {
  /** @type {Entry[]} */
  #entries = [];
  /** @type {Set<string>} */
  #sending = new Set();
  #needs;

  /** @param {Needs} needs */
  constructor(needs) {
    this.#needs = needs;
  }

  /** @param {string} sessionId */
  of(sessionId) {
    return this.#entries.filter((entry) => entry.submission.sessionId === sessionId);
  }

  /** @param {Omit<Submission, 'at'>} fields */
  add(fields) {
    const submission = { ...fields, at: Math.max(Date.now(), (this.#entries.at(-1)?.submission.at ?? 0) + 1) };
    this.#entries.push({ submission, shelved: this.#shelve(submission) });
    void this.#drain(submission.sessionId);
  }

  /** Takes up what an earlier page left on the shelf. If another tab does too, the rpcId makes them one. */
  resume() {
    /** @type {Submission[]} */
    const left = this.#needs.shelf.readAll(PREFIX);
    this.#entries = left.sort((a, b) => a.at - b.at).map((submission) => ({ submission, shelved: true }));
    for (const entry of [...this.#entries].reverse()) {
      if (Date.now() - entry.submission.at > REPEATABLE_MS) this.#giveBack(entry, t('tooOld'));
    }
    for (const { submission } of this.#entries) void this.#drain(submission.sessionId);
  }

  /**
   * Drops the messages that a conversation shows by now. Call it before every render.
   * @param {{id: string, seq: number, has(rpcId: string): boolean}} conversation
   */
  handOff(conversation) {
    for (const entry of this.of(conversation.id)) {
      const { mode, rpcId } = entry.submission;
      if (mode !== 'command' && (conversation.has(rpcId) || (entry.seq ?? Infinity) <= conversation.seq)) {
        this.#drop(entry);
        this.#release(entry);
      }
    }
  }

  retryNow() {
    for (const entry of this.#entries) entry.retry?.();
  }

  /**
   * Returns a submission to the draft, unless the attempt that is under way succeeds.
   * @param {string} rpcId
   */
  withdraw(rpcId) {
    const entry = this.#entries.find(({ submission }) => submission.rpcId === rpcId);
    if (!entry) return;
    entry.withdrawn = true;
    entry.retry?.();
  }

  /** @param {string} sessionId */
  async #drain(sessionId) {
    if (this.#sending.has(sessionId)) return;
    this.#sending.add(sessionId);
    for (let entry; (entry = this.of(sessionId).find(({ seq }) => !seq)); ) {
      await this.#deliver(entry);
      this.#needs.changed();
    }
    this.#sending.delete(sessionId);
  }

  /** @param {Entry} entry */
  async #deliver(entry) {
    for (let attempt = 0; this.#entries.includes(entry); attempt++) {
      if (entry.withdrawn || (attempt > 0 && this.#settledElsewhere(entry))) return this.#giveBack(entry);
      try {
        return await new Promise((resolve, reject) => {
          entry.abandon = () => resolve(undefined);
          this.#attempt(entry).then(resolve, reject);
        });
      } catch (error) {
        if (error instanceof Refusal && error.final) return this.#giveBack(entry, error.message, error.code === 'session/not-found');
        entry.trouble = explain(error);
        this.#needs.changed();
        if (!entry.withdrawn) await pause(entry, backoff(attempt, error));
      }
    }
  }

  /** @param {Entry} entry */
  async #attempt(entry) {
    const { api, shelf, drafts } = this.#needs;
    const { rpcId, sessionId, mode, text, images, model } = entry.submission;
    if (sessionId === NEW) return this.#adopt((await api.create({ rpcId, model })).id);

    const uploads = await Promise.all(images.map((image) => shelf.upload(image)));
    if (mode !== 'command') {
      entry.seq = (await api.prompt(sessionId, { rpcId, mode, content: partsOf(text, uploads) })).seq;
      entry.trouble = undefined;
      shelf.remove(PREFIX + rpcId);
      return;
    }
    const done = await api.command(sessionId, { rpcId, line: text, images: uploads });
    if (done.kind === 'error') return this.#giveBack(entry, done.text);
    if (this.#drop(entry)) drafts.consume(sessionId, entry.submission);
    this.#release(entry);
  }

  /**
   * Gives a session that was just created all that was written for it.
   * @param {string} sessionId
   */
  #adopt(sessionId) {
    for (const entry of this.of(NEW)) {
      entry.submission.sessionId = sessionId;
      entry.shelved = this.#shelve(entry.submission);
      entry.trouble = undefined;
    }
    this.#needs.drafts.move(NEW, sessionId);
    this.#needs.created(sessionId);
    void this.#drain(sessionId);
  }

  /**
   * @param {Entry} entry
   * @param {string} [why]
   * @param {boolean} [homeless] Its session is gone.
   */
  #giveBack(entry, why, homeless) {
    if (!this.#drop(entry)) return;
    const { submission } = entry;
    // A command never left the draft.
    if (submission.mode !== 'command') this.#needs.drafts.restore(homeless ? NEW : submission.sessionId, submission);
    if (why) this.#needs.notify(why);
  }

  /**
   * Reports whether the entry's outcome is still to be acted on: another tab may have been first.
   * @param {Entry} entry
   */
  #drop(entry) {
    const open = this.#entries.includes(entry) && !this.#settledElsewhere(entry);
    this.#entries = this.#entries.filter((other) => other !== entry);
    this.#needs.shelf.remove(PREFIX + entry.submission.rpcId);
    entry.abandon?.();
    entry.retry?.();
    return open;
  }

  /** @param {Entry} entry */
  #settledElsewhere({ shelved, submission }) {
    return shelved && this.#needs.shelf.read(PREFIX + submission.rpcId) === undefined;
  }

  /** @param {Entry} entry */
  #release({ submission }) {
    for (const image of submission.images) this.#needs.shelf.dropImage(image.id);
  }

  /** @param {Submission} submission */
  #shelve(submission) {
    return this.#needs.shelf.write(PREFIX + submission.rpcId, submission);
  }
}

/**
 * @param {Entry} entry
 * @param {number} ms
 * @returns {Promise<void>}
 */
function pause(entry, ms) {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, ms);
    entry.retry = () => {
      clearTimeout(timer);
      resolve();
    };
  });
}

/**
 * @param {string} text
 * @param {Upload[]} uploads
 */
export function partsOf(text, uploads) {
  const images = uploads.map((upload) => ({ type: 'image', ...upload }));
  return text.trim() ? [...images, { type: 'text', text }] : images;
}
