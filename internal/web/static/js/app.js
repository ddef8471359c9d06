/** @import {Change, Session} from './types.js' */
import { api, auth, explain } from './host/api.js';
import { Follower } from './host/follower.js';
import { BrowserShelf } from './host/shelf.js';
import { keepOpen } from './host/socket.js';
import { Composer } from './state/composer.js';
import { Directory } from './state/directory.js';
import { Drafts, NEW } from './state/drafts.js';
import { Outbox } from './state/outbox.js';
import { t } from './strings.js';

/**
 * @typedef {object} Screen
 * @property {() => void} render
 * @property {(text: string) => void} notify
 * @property {() => void} chooseModel
 */

/** The key on the shelf by which one tab tells the others. */
const SIGNED_OUT = 'signed-out';

/** @param {string} id */
export const linkTo = (id) => (id === NEW ? '#/' : `#/s/${id}`);

/** Joins the page's state to the host. Views read it and call it; it knows no element. */
export class App {
  /** @type {Follower | undefined} */
  follower;
  signedOut = false;
  directory = new Directory(api);
  #feedLost = false;
  #scheduled = false;
  #screen;

  /** @param {Screen} screen */
  constructor(screen) {
    const { notify, chooseModel } = screen;
    this.#screen = screen;
    this.notify = notify;
    const shelf = (this.shelf = new BrowserShelf(notify));
    const drafts = (this.drafts = new Drafts(shelf));
    const outbox = (this.outbox = new Outbox({ api, shelf, drafts, notify, changed: () => this.render(), created: (id) => this.#created(id) }));
    /** @type {Composer} */
    this.composer = new Composer({ shelf, drafts, outbox, notify, chooseModel, busy: () => this.busy });
  }

  /** @returns {string} */
  get id() {
    return this.composer.sessionId;
  }

  get conversation() {
    return this.follower?.conversation;
  }

  get session() {
    return this.directory.get(this.id);
  }

  get busy() {
    return this.conversation?.busy ?? (this.session?.status ?? 'idle') !== 'idle';
  }

  get offline() {
    return this.#feedLost || Boolean(this.follower?.lost);
  }

  get model() {
    return this.id === NEW ? (this.composer.model ?? this.composer.offer?.defaultModel) : (this.conversation ?? this.session)?.model;
  }

  /** The open questions of the session and of all below it. */
  get questions() {
    return [...(this.conversation?.questions ?? []), ...this.directory.activeBelow(this.id).flatMap(({ questions }) => questions)];
  }

  start() {
    auth.addEventListener('signedout', () => {
      this.signedOut = true;
      this.render();
    });
    addEventListener('hashchange', () => this.#route());
    addEventListener('beforeunload', (event) => this.shelf.saved || event.preventDefault());
    this.shelf.watch((key) => {
      if (key === SIGNED_OUT) location.replace(location.pathname);
      this.drafts.outdate(key);
      this.render();
    });
    this.outbox.resume();
    this.#route();
    void this.shelf.sweep();
    this.#watch();
  }

  /** Shows the present state. A submission and the host's item for it change places within this one call. */
  render() {
    this.#scheduled = false;
    if (this.conversation) this.outbox.handOff(this.conversation);
    this.#screen.render();
  }

  /** Renders once for all that happens before the next frame. A hidden tab has no frames, hence the timer. */
  renderSoon() {
    if (this.#scheduled) return;
    this.#scheduled = true;
    const render = () => this.#scheduled && this.render();
    requestAnimationFrame(render);
    setTimeout(render, 250);
  }

  /**
   * Waits for something that the user asked for, tells them if it fails, and reports whether it worked.
   * @param {Promise<unknown>} action
   */
  async attempt(action) {
    try {
      await action;
      return true;
    } catch (error) {
      this.notify(explain(error));
      return false;
    } finally {
      this.render();
    }
  }

  /**
   * Runs a command for a button. The draft has no part in it.
   * @param {string} line
   */
  run(line) {
    return this.attempt(api.command(this.id, { line, images: [] }).then((done) => done.kind === 'error' && this.notify(done.text)));
  }

  /** @param {string} name */
  switchModel(name) {
    if (this.id !== NEW) return void this.run(`/model ${name}`);
    this.composer.model = name;
    this.render();
  }

  /** @param {number} [seq] */
  fork(seq) {
    return this.attempt(api.fork(this.id, seq).then((fork) => (location.hash = linkTo(fork.id))));
  }

  /** @param {Session} session */
  async delete({ id, parentId }) {
    // Leaving first keeps the stream's end from being reported as a surprise.
    if (id === this.id) this.#replace(parentId ?? NEW);
    if (await this.attempt(api.delete(id))) this.drafts.move(id, NEW);
    this.render();
  }

  /** Leaves nothing in the browser, in this tab or another. */
  async signOut() {
    if (!(await this.attempt(api.logout()))) return;
    this.shelf.write(SIGNED_OUT, true);
    await this.shelf.clear();
    location.replace(location.pathname);
  }

  #watch() {
    const feed = new AbortController();
    void keepOpen({
      prepare: async () => {
        this.composer.offer = await api.offer();
        this.signedOut = false;
        this.renderSoon();
        return 'page/events';
      },
      opened: () => this.#feedOpened(),
      receive: (/** @type {Change[]} */ changes) => {
        for (const change of changes) this.directory.apply(change);
        this.renderSoon();
        if (!this.directory.crowded) return;
        feed.abort();
        this.#watch();
      },
      lost: () => {
        this.#feedLost = true;
        this.renderSoon();
      },
    }, feed.signal);
  }

  async #feedOpened() {
    this.#feedLost = false;
    this.outbox.retryNow();
    await this.directory.reload(this.id);
    this.renderSoon();
  }

  #route() {
    const id = /^#\/s\/([\w-]+)$/.exec(location.hash)?.[1] ?? NEW;
    if (id !== this.id) {
      this.follower?.close();
      this.composer.sessionId = id;
      this.follower = id === NEW ? undefined : new Follower(id, {
        changed: () => this.renderSoon(),
        seen: (session) => this.directory.reveal(session),
        gone: () => this.#gone(id),
      });
    }
    this.render();
  }

  /** @param {string} id */
  #replace(id) {
    history.replaceState(null, '', linkTo(id));
    this.#route();
  }

  /** @param {string} id */
  #created(id) {
    if (this.id === NEW) this.#replace(id);
  }

  /** @param {string} id */
  #gone(id) {
    this.drafts.move(id, NEW);
    this.notify(t('sessionGone'));
    this.#replace(NEW);
  }
}
