/** @import {Conversation} from './state/conversation.js' */
/** @import {Route} from './state/route.js' */
/** @import {Change, Question, Session} from './types.js' */
import { api } from './host/api.js';
import { Follower } from './host/follower.js';
import { auth, explain } from './host/request.js';
import { BrowserShelf } from './host/shelf.js';
import { keepOpen } from './host/socket.js';
import { Composer } from './state/composer.js';
import { Directory } from './state/directory.js';
import { Drafts, NEW, isLocal } from './state/drafts.js';
import { Fields } from './state/fields.js';
import { newId } from './state/message.js';
import { Outbox } from './state/outbox.js';
import { linkTo, routeOf } from './state/route.js';
import { explainCode, t } from './strings.js';

/**
 * @typedef {object} Screen
 * @property {() => void} render
 * @property {(text: string, sessionId?: string) => void} notify With a link to the session, if one is given.
 * @property {() => void} chooseModel
 */

/** How many conversations are kept for a return to them. */
const KEPT = 5;
/** What depends on the time of day is brought up to date this often. */
const CLOCK_MS = 5000;
/** The longest that a stop is put off for a look at the children's inboxes. */
const LOOK_MS = 300;

/** Joins one account's state to the host. Views read it and call it; it knows no element. */
export class App {
  /** @type {Follower | undefined} */
  follower;
  /** @type {Route} */
  route = routeOf('');
  directory = new Directory(api);
  /** @type {Conversation[]} */
  #kept = [];
  #feedLost = false;
  #scheduled = false;
  #screen;

  /** @param {Screen} screen */
  constructor(screen) {
    const { notify, chooseModel } = screen;
    const changed = () => this.render();
    this.#screen = screen;
    this.notify = notify;
    const shelf = (this.shelf = new BrowserShelf(auth, notify));
    const drafts = (this.drafts = new Drafts(shelf));
    this.fields = new Fields(shelf, drafts);
    /** @type {Outbox} */
    this.outbox = new Outbox({
      api, shelf, drafts, changed,
      moved: (from, to) => this.id === from && this.#replace(to),
      refused: (id, why) => (this.id === id && this.route.screen === 'chat') || notify(t('refusedIn', { title: this.titleOf(id), why }), id),
      unused: (id) => this.#deleteIfEmpty(id),
    });
    /** @type {Composer} */
    this.composer = new Composer({
      shelf, drafts, outbox: this.outbox, notify, chooseModel, changed,
      busy: () => this.busy,
      open: (id) => this.#replace(id),
      review: () => this.review,
      requestChanges: ({ sessionId, questionId }, text) => this.attempt(api.answer(sessionId, questionId, { text })),
    });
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
    if (!isLocal(this.id)) return (this.conversation ?? this.session)?.model;
    const { model, agent, offer } = this.composer;
    // Only the latest version of an agent is at hand, so the model of an older one is not known.
    if (model || agent?.includes('@')) return model;
    return offer?.agents.find(({ name }) => name === agent)?.model ?? offer?.defaultModel;
  }

  /** The open questions of the session and of all below it. */
  get questions() {
    return [...(this.conversation?.questions ?? []), ...this.directory.activeBelow(this.id).flatMap(({ questions }) => questions)];
  }

  /** The session's plan, while it waits for a verdict. */
  get review() {
    return this.conversation?.questions.find(({ kind }) => kind === 'plan-review');
  }

  /** @param {string} id */
  titleOf(id) {
    return isLocal(id) ? t('newSession') : this.directory.get(id)?.title || t('untitled');
  }

  /** @param {boolean} signedInBefore Whether the browser had this account's cookie when the page loaded. */
  async start(signedInBefore) {
    // What a tenant left in this browser is not the operator's to read or send.
    if (!auth.tenant) await this.shelf.claimUnowned(async (id) => (id === NEW ? signedInBefore : api.session(id).then(() => true, () => false)));
    auth.addEventListener('signedin', () => this.outbox.resume());
    addEventListener('hashchange', () => this.#route());
    addEventListener('beforeunload', (event) => this.shelf.saved || event.preventDefault());
    setInterval(() => document.hidden || this.render(), CLOCK_MS);
    this.shelf.watch((key) => {
      this.drafts.outdate(key);
      this.fields.outdate(key);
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
    if (this.conversation) this.#reconcile(this.conversation);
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
    return this.attempt(api.command(this.id, { line, images: [] }).then((done) => done.kind === 'error' && this.notify(explainCode(done.reason, done.text))));
  }

  /** @param {string} name */
  switchModel(name) {
    if (!isLocal(this.id)) return void this.run(`/model ${name}`);
    this.composer.model = name;
    this.render();
  }

  /** Reads the agents again, since no event tells of a change to them. */
  async readAgents() {
    const agents = await api.agents();
    if (this.composer.offer) this.composer.offer.agents = agents;
    return agents;
  }

  /**
   * Goes to a new session of an agent.
   * @param {string} agent A name, perhaps with a version. Empty for none.
   */
  startWith(agent) {
    this.composer.agent = agent;
    location.hash = linkTo(NEW);
    this.render();
  }

  /** Ends the turns of the session and of all below it. A message that waits out of sight would restart one unexplained. */
  async stop() {
    const { id } = this;
    // The feed does not report a change to an inbox, and after the stop it is too late to look.
    const parents = new Set(this.directory.activeBelow(id).flatMap(({ parentId }) => parentId ?? []));
    const children = Promise.all([...parents].map((parent) => api.subagents(parent).catch(() => [])));
    await Promise.race([children, new Promise((resolve) => setTimeout(resolve, LOOK_MS))]);
    if (!(await this.attempt(api.stop(id)))) return;
    const waiting = (await children).flat().filter(({ inboxSize }) => inboxSize > 0);
    if (waiting.length === 0) return;
    this.notify(t('stop.waiting', { title: waiting.slice(0, 5).map(({ title }) => title).join(', ') }), waiting[0].id);
  }

  /**
   * Approves a call. An approval carries no words to the model, so a note goes ahead of it as a steer.
   * @param {Question} question
   * @param {string} note
   */
  async approve({ sessionId, questionId }, note) {
    if (note.trim()) {
      await this.fields.spend(questionId, () => api.prompt(sessionId, { rpcId: newId(), mode: 'steer', content: [{ type: 'text', text: note }] }));
    }
    await api.answer(sessionId, questionId, { approve: true });
  }

  /** @param {number} [seq] */
  fork(seq) {
    const title = t('forkOf', { title: [...this.titleOf(this.id)].slice(0, 200).join('') });
    return this.attempt(api.fork(this.id, seq).then(async ({ id }) => {
      location.hash = linkTo(id);
      await api.rename(id, title);
    }));
  }

  /** @param {Session} session */
  async delete({ id, parentId }) {
    // Leaving first keeps the stream's end from being reported as a surprise.
    if (id === this.id) this.#replace(parentId ?? NEW);
    if (await this.attempt(api.delete(id))) this.#moveTyped(id);
    this.render();
  }

  /**
   * Settles what the browser holds against what the host has.
   * @param {Conversation} conversation
   */
  #reconcile(conversation) {
    const { id } = conversation;
    this.outbox.handOff(conversation);
    this.directory.noteStarts(conversation.transcript.started);
    const unsure = this.drafts.unsure(id);
    if (unsure && conversation.has(unsure.rpcId)) {
      this.drafts.consume(id, unsure);
      this.notify(t('arrivedAfterAll'));
    }
    const upToDate = conversation.seq >= (this.session?.seq ?? Infinity);
    if (upToDate && this.fields.rescue(id, (subject) => conversation.holds(subject))) this.notify(t('typedTooLate'));
  }

  #watch() {
    const feed = new AbortController();
    void keepOpen({
      prepare: async () => {
        this.composer.offer = await api.offer();
        this.renderSoon();
        return `page/events?account=${encodeURIComponent(auth.account)}`;
      },
      opened: () => this.#feedOpened(),
      receive: (/** @type {Change[]} */ changes) => {
        for (const change of changes) this.directory.apply(change);
        this.#directoryChanged();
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
    this.outbox.resume();
    await this.directory.reload(this.id);
    this.#directoryChanged();
  }

  /** A root that can't be read now is tried again at the next change. */
  #directoryChanged() {
    this.renderSoon();
    this.directory.readWaitingRoots().then(() => this.renderSoon(), () => {});
  }

  #route() {
    this.route = routeOf(location.hash);
    const { id } = this.route;
    if (id !== NEW && isLocal(id) && this.outbox.of(id).length === 0) {
      this.drafts.move(id, NEW);
      return void this.#replace(NEW);
    }
    if (id !== this.id) this.#follow(id);
    this.render();
  }

  /** @param {string} id */
  #follow(id) {
    const left = this.conversation;
    if (left) this.#kept = [left, ...this.#kept.filter((other) => other.id !== left.id)].slice(0, KEPT);
    this.follower?.close();
    this.composer.sessionId = id;
    this.follower = isLocal(id) ? undefined : new Follower(id, {
      changed: () => this.renderSoon(),
      seen: (session) => this.directory.reveal(session),
      gone: () => this.#gone(id),
    }, this.#kept.find((conversation) => conversation.id === id));
  }

  /** @param {string} id */
  #replace(id) {
    history.replaceState(null, '', linkTo(id));
    this.#route();
  }

  /**
   * A session gets its title from its first message, so one without a title has had none.
   * If this fails, an empty session stays, which is not worth a notice.
   * @param {string} id
   */
  #deleteIfEmpty(id) {
    api.session(id).then(({ title, status }) => (!title && status === 'idle' ? api.delete(id) : undefined)).catch(() => {});
  }

  /**
   * Moves all that was typed in a deleted session to the draft of a new one.
   * @param {string} id
   */
  #moveTyped(id) {
    this.fields.rescue(id);
    this.drafts.move(id, NEW);
  }

  /** @param {string} id */
  #gone(id) {
    if (id !== this.id) return;
    this.#moveTyped(id);
    this.notify(t('sessionGone'));
    this.#replace(NEW);
  }
}
