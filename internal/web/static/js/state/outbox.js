/** @import {Submission, Upload} from '../types.js' */
/** @import {Shelf} from '../host/shelf.js' */
/** @import {Drafts} from './drafts.js' */
import { Refusal, SILENCE_MS, Silence, backoff, explain } from '../host/request.js';
import { explainCode, t } from '../strings.js';
import { NEW, isLocal } from './drafts.js';
import { isImage } from './message.js';

const PREFIX = 'outbox:';
/** The host forgets an rpcId after 7 days. A repeat after that could be a second message. */
const REPEATABLE_MS = 6 * 24 * 3600 * 1000;

/**
 * @typedef {object} Entry
 * @property {Submission} submission
 * @property {boolean} shelved
 * @property {number} [seq] That of its inbox/added event, once the host has answered.
 * @property {string} [trouble] Why the last attempt failed.
 * @property {number} [silenceMs] Doubles at each time-out, in case the host is only slow.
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
 * @property {(from: string, to: string) => void} moved A provisional id has given way to the host's, or to that of a new session.
 * @property {(sessionId: string, why: string) => void} refused The session's draft has got something back, with the reason.
 * @property {(sessionId: string) => void} unused The message for which a session was created has been refused.
 */

/**
 * Submissions that the host has not shown to have. Those of one session leave in
 * order, from whichever tab they came. Each is repeated under its rpcId, across reloads
 * too, until the host takes it or refuses it. What is refused or taken back returns to
 * the draft with all that was behind it, since those messages may depend on it.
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

  /** The first submission of each session that the host has yet to create. */
  get founding() {
    return this.#entries.filter((entry) => isLocal(entry.submission.sessionId) && this.of(entry.submission.sessionId)[0] === entry).map(({ submission }) => submission);
  }

  /** @param {Omit<Submission, 'at'>} fields */
  add(fields) {
    this.#takeUp();
    const submission = { ...fields, at: Math.max(Date.now(), (this.#entries.at(-1)?.submission.at ?? 0) + 1) };
    this.#entries.push({ submission, shelved: this.#shelve(submission) });
    void this.#drain(submission.sessionId);
  }

  /** Sends now all that waits, with what other pages have left. If one of those sends it too, the rpcId makes them one. */
  resume() {
    this.#takeUp();
    for (const entry of this.#entries) {
      entry.retry?.();
      void this.#drain(entry.submission.sessionId);
    }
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

  #takeUp() {
    const known = new Set(this.#entries.map(({ submission }) => submission.rpcId));
    /** @type {Submission[]} */
    const left = this.#needs.shelf.readAll(PREFIX).filter(({ rpcId }) => !known.has(rpcId));
    this.#entries = [...this.#entries, ...left.map((submission) => ({ submission, shelved: true }))].sort((a, b) => a.submission.at - b.submission.at);
  }

  /** @param {string} sessionId */
  async #drain(sessionId) {
    if (this.#sending.has(sessionId)) return;
    this.#sending.add(sessionId);
    while (this.#unsent(sessionId).length > 0) {
      await this.#deliver(this.#unsent(sessionId)[0]);
      this.#needs.changed();
    }
    this.#sending.delete(sessionId);
  }

  /** @param {string} sessionId */
  #unsent(sessionId) {
    return this.of(sessionId).filter(({ seq }) => !seq);
  }

  /** @param {Entry} entry */
  async #deliver(entry) {
    for (let attempt = 0; this.#entries.includes(entry); attempt++) {
      if (this.#settledElsewhere(entry)) return void this.#drop(entry);
      if (entry.withdrawn) return this.#giveBack(entry);
      if (Date.now() - entry.submission.at > REPEATABLE_MS) return this.#giveBack(entry, t('tooOld'));
      try {
        return await new Promise((resolve, reject) => {
          entry.abandon = () => resolve(undefined);
          this.#attempt(entry).then(resolve, reject);
        });
      } catch (error) {
        if (error instanceof Refusal && error.final) return this.#refuse(entry, error.message, error.code === 'session/not-found');
        if (error instanceof Silence) entry.silenceMs = 2 * (entry.silenceMs ?? SILENCE_MS);
        entry.trouble = explain(error);
        this.#needs.changed();
        if (!entry.withdrawn) await pause(entry, backoff(attempt, error));
      }
    }
  }

  /** @param {Entry} entry */
  async #attempt(entry) {
    const { api, shelf, drafts } = this.#needs;
    const { rpcId, sessionId, mode, text, images, model, agent } = entry.submission;
    if (isLocal(sessionId)) return this.#adopt(entry, (await api.create({ rpcId, model, agent })).id);

    const uploads = await Promise.all(images.map((image) => shelf.upload(image)));
    if (mode !== 'command') {
      entry.seq = (await api.prompt(sessionId, { rpcId, mode, content: partsOf(text, uploads) }, entry.silenceMs)).seq;
      entry.trouble = undefined;
      shelf.remove(PREFIX + rpcId);
      return;
    }
    const files = uploads.filter(({ mediaType }) => !isImage(mediaType));
    const done = await api.command(sessionId, { rpcId, line: text, images: uploads.filter((upload) => !files.includes(upload)), files });
    if (done.kind === 'error') return this.#refuse(entry, explainCode(done.reason, done.text));
    if (this.#drop(entry)) drafts.consume(sessionId, entry.submission);
    this.#release(entry);
  }

  /**
   * Gives a session that was just created all that was written for it.
   * @param {Entry} first
   * @param {string} sessionId
   */
  #adopt(first, sessionId) {
    const provisional = first.submission.sessionId;
    for (const entry of this.of(provisional)) {
      if (this.#settledElsewhere(entry)) this.#drop(entry);
    }
    for (const entry of this.of(provisional)) {
      entry.submission = { ...entry.submission, sessionId, founding: entry === first };
      entry.shelved = this.#shelve(entry.submission);
      entry.trouble = undefined;
    }
    this.#needs.drafts.move(provisional, sessionId);
    this.#needs.moved(provisional, sessionId);
    void this.#drain(sessionId);
  }

  /**
   * @param {Entry} entry
   * @param {string} why
   * @param {boolean} [gone] Its session has been deleted.
   */
  #refuse(entry, why, gone) {
    const { sessionId, founding } = entry.submission;
    const unused = founding && !gone && !this.#settledElsewhere(entry);
    this.#giveBack(entry, why, gone || unused);
    if (unused) this.#needs.unused(sessionId);
  }

  /**
   * @param {Entry} entry
   * @param {string} [refusal] Without one, the user has taken it back.
   * @param {boolean} [homeless] It goes to the draft of a new session.
   */
  #giveBack(entry, refusal, homeless) {
    const { drafts, moved, refused } = this.#needs;
    const { submission } = entry;
    if (!this.#drop(entry)) return;
    this.#takeUp();
    const returned = [entry, ...this.#unsent(submission.sessionId).filter((behind) => this.#drop(behind))];
    const home = homeless || isLocal(submission.sessionId) ? NEW : submission.sessionId;
    drafts.move(submission.sessionId, home);
    for (const { submission: { mode, text, images } } of returned.reverse()) {
      // A command never left the draft.
      if (mode !== 'command') drafts.restore(home, { text, images });
    }
    drafts.change(home, refusal || submission.mode === 'command' ? { refusal } : { unsure: submission });
    if (home !== submission.sessionId) moved(submission.sessionId, home);
    if (refusal) refused(home, refusal);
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
  const attached = uploads.map((upload) => ({ type: isImage(upload.mediaType) ? 'image' : 'file', ...upload }));
  return text.trim() ? [...attached, { type: 'text', text }] : attached;
}
