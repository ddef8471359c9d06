/** @import {Change, Session} from '../types.js' */
import { isMissing } from '../host/request.js';

const PAGE = 50;
/** How many sessions the feed may add before it is time to start over. */
const SPARE = 5000;

/** @typedef {Pick<typeof import('../host/api.js').api, 'list' | 'subagents' | 'session'>} Api */

/** @typedef {{title: string, agent: string, user: string, state?: 'failed' | 'waiting'}} Filter Each part that is not empty must match. */

/** @param {Session} session */
export const hasFailed = ({ lastRun }) => lastRun?.reason === 'error';

/** The sessions that the page knows of, from the list and the feed. Of two views of one, the later seq wins. */
export class Directory {
  /** Counts the changes, so that views can skip a render. */
  version = 0;
  loaded = false;
  /** @type {Set<string>} The sessions whose children are shown. */
  expanded = new Set();
  /** @type {Map<string, Session>} */
  #sessions = new Map();
  /** @type {Map<string, string[]>} Ids by parent. Top-level sessions have the parent "". */
  #children = new Map();
  /** @type {Set<string>} Sessions that nothing has confirmed since the feed broke. */
  #doubtful = new Set();
  /** @type {Set<string>} A page that was on its way must not bring these back. */
  #deleted = new Set();
  /** @type {string | undefined} */
  #cursor;
  /** @type {Map<string, {time: string, seq: number}>} Children are created side by side, so only their parent's log has their order. */
  #started = new Map();
  /** @type {Filter} */
  #filter = { title: '', agent: '', user: '' };
  #shown = PAGE;
  #room = Infinity;
  #readingRoots = false;
  /** @type {{version: number, below: Map<string, Session[]>}} */
  #active = { version: 0, below: new Map() };
  #api;

  /** @param {Api} api */
  constructor(api) {
    this.#api = api;
  }

  /** @param {string} id */
  get(id) {
    return this.#sessions.get(id);
  }

  /**
   * A session's children, in the order in which it started them.
   * @param {string} id
   */
  childrenOf(id) {
    const starts = this.#below(id).map((session) => {
      const { time = session.createdAt, seq = 0 } = this.#started.get(session.id) ?? {};
      return { session, time: Date.parse(time), seq };
    });
    return starts.sort((a, b) => a.time - b.time || a.seq - b.seq).map(({ session }) => session);
  }

  /** @param {Map<string, {time: string, seq: number}>} started What a transcript tells of its children. */
  noteStarts(started) {
    for (const [id, start] of started) {
      if (this.#started.has(id) || !this.get(id)) continue;
      this.#started.set(id, start);
      this.version++;
    }
  }

  /**
   * The descendants of a session that are not idle.
   * @param {string} id
   */
  activeBelow(id) {
    if (this.#active.version !== this.version) this.#active = { version: this.version, below: this.#indexActive() };
    return this.#active.below.get(id) ?? [];
  }

  /**
   * A session's status as its row shows it: a descendant's question or work counts as its own.
   * @param {Session} session
   */
  statusOf(session) {
    const statuses = [session, ...this.activeBelow(session.id)].map(({ status }) => status);
    return /** @type {const} */ (['waiting', 'running']).find((status) => statuses.includes(status)) ?? 'idle';
  }

  /**
   * The top-level sessions to list, latest activity first: the pages that were asked for,
   * and beyond them the open one and those that wait for an answer.
   * @param {string} openId
   */
  roots(openId) {
    const open = this.get(openId)?.rootId ?? openId;
    return this.#matches()
      .map((session) => ({ session, at: Date.parse(session.updatedAt) }))
      .sort((a, b) => b.at - a.at)
      .map(({ session }) => session)
      .filter((session, i) => i < this.#shown || session.id === open || this.statusOf(session) === 'waiting');
  }

  get filtered() {
    return Object.values(this.#filter).some(Boolean);
  }

  get more() {
    return this.#cursor !== undefined || this.#matches().length > this.#shown;
  }

  /** Whether a busy host has filled it with sessions that are not shown, which a new feed and a reload would drop. */
  get crowded() {
    return this.#sessions.size + this.#deleted.size > this.#room;
  }

  /** @param {Change} change */
  apply({ type, data }) {
    if (type === 'session/status') return this.put(data);
    this.#deleted.add(data.id);
    this.#forget(data.id);
  }

  /** @param {Session} view */
  put(view) {
    const known = this.get(view.id);
    this.#doubtful.delete(view.id);
    if (this.#deleted.has(view.id) || (known && known.seq > view.seq)) return;
    this.#sessions.set(view.id, { ...view, inbox: [], questions: view.questions.filter(({ sessionId }) => sessionId === view.id) });
    this.version++;
    if (known) return;
    const siblings = this.#children.get(view.parentId ?? '') ?? [];
    siblings.push(view.id);
    this.#children.set(view.parentId ?? '', siblings);
  }

  /**
   * Reads again all that is shown. Call it once the feed is open, so that no change falls between the two.
   * @param {string} openId
   */
  async reload(openId) {
    this.#doubtful = new Set(this.#sessions.keys());
    this.#deleted.clear();
    this.#room = Infinity;
    this.#cursor = undefined;
    await this.#readPages(this.#shown);
    if (this.get(openId)) await unlessGone(this.#readLine(openId));
    await Promise.all([...this.expanded].map((id) => this.#readChildren(id)));
    for (const id of this.#doubtful) this.#forget(id);
    this.#room = 2 * this.#sessions.size + SPARE;
    this.loaded = true;
    this.version++;
  }

  /** Reads the top-level sessions below which a child waits for an answer. The feed tells of the child alone, and its root may be on no page. */
  async readWaitingRoots() {
    if (this.#readingRoots) return;
    const unknown = () => [...this.#sessions.values()].find(({ status, rootId }) => status === 'waiting' && rootId && !this.get(rootId) && !this.#deleted.has(rootId))?.rootId;
    this.#readingRoots = true;
    try {
      for (let id = unknown(); id; id = unknown()) {
        const root = await unlessGone(this.#api.session(id));
        if (root) this.put(root);
        else this.#deleted.add(id);
      }
    } finally {
      this.#readingRoots = false;
    }
  }

  async showMore() {
    if (this.#cursor) await this.#readPages(PAGE);
    this.#shown += PAGE;
    this.version++;
  }

  /** @param {Filter} filter */
  async search(filter) {
    this.#filter = { ...filter, title: filter.title.trim().toLowerCase() };
    this.#shown = PAGE;
    this.#cursor = undefined;
    this.version++;
    await this.#readPages(PAGE);
  }

  /** @param {string} id */
  async toggle(id) {
    this.version++;
    if (!this.expanded.delete(id)) await this.#expand(id);
  }

  /**
   * Shows a session in its tree, with its children.
   * @param {Session} session
   */
  async reveal(session) {
    this.put(session);
    if (session.parentId) await this.#readLine(session.parentId);
    for (let above = this.get(session.id); above; above = above.parentId ? this.get(above.parentId) : undefined) {
      if (!this.expanded.has(above.id)) await this.#expand(above.id);
    }
  }

  /** @param {string} id */
  #below(id) {
    return (this.#children.get(id) ?? []).flatMap((child) => this.get(child) ?? []);
  }

  #matches() {
    const { title, agent, user, state } = this.#filter;
    return this.#below('').filter((session) => (!title || session.title.toLowerCase().includes(title))
      && (!agent || session.agent?.name === agent) && (!user || session.user === user)
      && (!state || (state === 'failed' ? hasFailed(session) : this.statusOf(session) === 'waiting')));
  }

  #indexActive() {
    /** @type {Map<string, Session[]>} */
    const below = new Map();
    for (const session of this.#sessions.values()) {
      if (session.status === 'idle' || !session.rootId) continue;
      // An idle session in between may be unknown, but the root never is.
      const ancestors = new Set([session.rootId]);
      for (let id = session.parentId; id; id = this.get(id)?.parentId) ancestors.add(id);
      for (const id of ancestors) (below.get(id) ?? below.set(id, []).get(id))?.push(session);
    }
    return below;
  }

  /** @param {string} id */
  async #expand(id) {
    this.expanded.add(id);
    this.version++;
    if (this.get(id)?.children) await this.#readChildren(id);
  }

  /**
   * Reads on from the cursor until it has so many sessions, the list ends, or the search has changed.
   * @param {number} wanted
   */
  async #readPages(wanted) {
    const filter = this.#filter;
    const { title: q, agent, user, state } = filter;
    // The feed has told of all that wait. The list would miss a session whose question is a subagent's.
    if (state === 'waiting') return;
    do {
      const page = await this.#api.list(PAGE, { q, agent, user, lastRun: state && 'error' }, this.#cursor);
      if (filter !== this.#filter) return;
      this.#cursor = page.nextCursor;
      this.version++;
      for (const session of page.sessions) this.put(session);
      wanted -= page.sessions.length;
    } while (wanted > 0 && this.#cursor);
  }

  /** @param {string} id */
  async #readChildren(id) {
    if (this.get(id)?.children === 0) return;
    for (const child of (await unlessGone(this.#api.subagents(id))) ?? []) this.put(child);
  }

  /**
   * Reads a session and its ancestors.
   * @param {string} id
   */
  async #readLine(id) {
    const session = await this.#api.session(id);
    this.put(session);
    if (session.parentId) await this.#readLine(session.parentId);
  }

  /** @param {string} id */
  #forget(id) {
    const parent = this.get(id)?.parentId ?? '';
    if (!this.#sessions.delete(id)) return;
    this.#children.set(parent, this.#children.get(parent)?.filter((other) => other !== id) ?? []);
    this.expanded.delete(id);
    this.#started.delete(id);
    this.version++;
  }
}

/**
 * @template T
 * @param {Promise<T>} read
 */
function unlessGone(read) {
  return read.catch((error) => {
    if (!isMissing(error)) throw error;
  });
}
