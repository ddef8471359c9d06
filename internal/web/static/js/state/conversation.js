/** @import {InboxItem, LogEvent, RetryWait, Session} from '../types.js' */
/** @import {Reply} from './transcript.js' */
import { Transcript, replyKey } from './transcript.js';
import { NO_USAGE, plus } from './usage.js';

/** The events that end a wait or a silence. */
const MOVES = ['turn/start', 'turn/end', 'assistant/message', 'tool/result', 'step/retry', 'step/queued', 'step/resume', 'compaction/end'];

/** @param {{source: string, sender?: string}} message */
const isRound = ({ source, sender }) => source === 'goal' || (source === 'command' && sender === 'goal');

/** One session as of the event seq: a view of it from the host, the end of its log, and every event since. */
export class Conversation {
  /** @type {Reply | undefined} The reply that is streaming. */
  draft;
  /** @type {string | undefined} */
  error;
  compacting = false;
  /** @type {(RetryWait & {giveUpAt?: string}) | undefined} Why the turn waits. With giveUpAt, it waits for its model to be back. */
  retry;
  /** When the turn last moved, in milliseconds. */
  movedAt = 0;
  /** Whether the turn is in line for a place at its model. */
  inLine = false;
  /** Whether the last turn failed or met a limit. */
  canRetry = false;
  /** Whether the open turn is one of a goal's rounds. */
  inRound = false;
  #turnOpen;
  #lastReply = '';
  #usage;
  #descendantUsage = NO_USAGE;
  #events;
  /** @type {Set<string>} */
  #rpcIds = new Set();

  /**
   * @param {Session} session
   * @param {LogEvent[]} events The last ones up to the session's seq.
   */
  constructor(session, events) {
    this.id = session.id;
    this.seq = session.seq;
    this.model = session.model;
    this.inbox = session.inbox;
    this.goal = session.goal;
    this.plan = session.plan;
    this.timers = session.timers ?? [];
    this.questions = session.questions.filter(({ sessionId }) => sessionId === session.id);
    this.transcript = new Transcript(events);
    this.#usage = session.usage;
    this.#events = events;
    this.#turnOpen = session.status !== 'idle';
    for (const event of events) this.#track(event);
    this.retry = session.retry && { ...this.retry, ...session.retry };
    this.canRetry &&= session.status === 'idle';
    // A long turn began before the events that were read.
    this.inRound ||= session.status !== 'idle' && Boolean(session.goal) && !events.some(({ type }) => type === 'turn/start');
    for (const { rpcId } of session.inbox) if (rpcId) this.#rpcIds.add(rpcId);
    if (session.status === 'idle') this.#turnOpen = this.compacting = false;
    this.refresh(session);
  }

  get busy() {
    return this.#turnOpen || this.compacting;
  }

  /** The tokens that the session and its descendants have used. */
  get usage() {
    return plus(this.#usage, this.#descendantUsage);
  }

  /** The seq of the earliest event that has been read. */
  get first() {
    return this.#events[0]?.seq ?? 1;
  }

  /** Whether a rewind reaches back to the earliest event that has been read, or further. */
  get rewoundPastFirst() {
    return this.#events.some(({ type, data }) => type === 'session/rewound' && data.seq <= this.first);
  }

  /** Whether it is the model's move, and not that of a tool or a person. */
  get awaitsModel() {
    return this.#turnOpen && !this.compacting && !this.transcript.hasOpenCalls;
  }

  /**
   * Reports whether the turn has yet to make its next attempt.
   * @param {number} now
   */
  waits(now) {
    return Boolean(this.retry && (this.retry.giveUpAt || Date.parse(this.retry.nextAt) > now));
  }

  /**
   * Reports whether a message still waits, or a question is still open.
   * @param {string} id
   */
  holds(id) {
    return this.inbox.some(({ messageId }) => messageId === id) || this.questions.some(({ questionId }) => questionId === id);
  }

  /** @param {string} rpcId */
  has(rpcId) {
    return this.#rpcIds.has(rpcId);
  }

  /**
   * Takes from a view what the log does not tell.
   * @param {Session} session
   */
  refresh({ error, usage, treeUsage }) {
    this.error = error;
    this.#descendantUsage = plus(treeUsage ?? usage, usage, -1);
  }

  /** @param {LogEvent[]} events The page before the first event. */
  prepend(events) {
    if (events.at(-1)?.seq === this.first - 1) this.#show([...events, ...this.#events]);
  }

  /**
   * Forgets the older half once there are over limit events. They can be read again.
   * @param {number} limit
   */
  trim(limit) {
    if (this.#events.length > limit) this.#show(this.#events.slice(-limit / 2));
  }

  /** @param {LogEvent} event */
  apply(event) {
    if (event.type === 'assistant/delta' || event.type === 'tool/delta') return this.#stream(event);
    if (!event.seq || event.seq <= this.seq) return;
    this.seq = event.seq;
    this.#events.push(event);
    this.transcript.append(event);
    this.#track(event);
    this.#fold(event);
  }

  /** @param {LogEvent[]} events */
  #show(events) {
    this.#events = events;
    this.transcript = new Transcript(events);
  }

  /**
   * Follows what a view does not tell.
   * @param {LogEvent} event
   */
  #track({ type, time, data }) {
    if (MOVES.includes(type)) [this.movedAt, this.retry, this.inLine] = [Date.parse(time), undefined, type === 'step/queued'];
    if (type === 'step/retry') this.retry = { error: data.error, nextAt: new Date(this.movedAt + data.delayMs).toJSON(), giveUpAt: data.giveUpAt };
    if (type === 'turn/start' || type === 'turn/end' || type === 'session/rewound') this.canRetry = ['error', 'budget'].includes(data.reason);
    if (type === 'inbox/added' || type === 'user/message') this.#rpcIds.add(data.rpcId);
    if (type === 'turn/start' || type === 'turn/end') this.#turnOpen = type === 'turn/start';
    if (type === 'turn/end' || (type === 'user/message' && isRound(data))) this.inRound = type !== 'turn/end';
    if (type === 'compaction/start' || type === 'compaction/end') this.compacting = type === 'compaction/start';
    if (type === 'assistant/message') this.#lastReply = replyKey(data);
    if (type === 'assistant/message' || type === 'step/retry' || type === 'turn/end') this.draft = undefined;
  }

  /** @param {LogEvent} event */
  #fold({ type, data }) {
    switch (type) {
      case 'inbox/added':
      case 'inbox/edited':
        this.#put(data);
        break;
      case 'inbox/removed':
      case 'user/message':
        this.inbox = this.inbox.filter(({ messageId }) => messageId !== data.messageId);
        break;
      case 'question/asked':
        this.questions = [...this.questions, data];
        break;
      case 'question/answered':
        this.questions = this.questions.filter(({ questionId }) => questionId !== data.questionId);
        break;
      case 'assistant/message':
      case 'compaction/end':
      case 'usage/added':
        this.#usage = plus(this.#usage, data.usage);
        break;
      case 'session/updated':
        this.model = data.model ?? this.model;
        break;
      case 'timer/set':
        this.timers = [...this.timers, data];
        break;
      case 'timer/fired':
      case 'timer/removed':
        this.timers = this.timers.flatMap((timer) => {
          if (timer.timerId !== data.timerId) return timer;
          return data.nextAt ? { ...timer, nextAt: data.nextAt, lastSessionId: data.sessionId ?? timer.lastSessionId } : [];
        });
        break;
      case 'goal/changed':
        this.goal = data.goal ?? undefined;
        break;
      case 'plan/changed':
        this.plan = data;
    }
  }

  /**
   * An item keeps its place in its list, and goes to the end of another.
   * @param {InboxItem} item
   */
  #put(item) {
    const index = this.inbox.findIndex(({ messageId }) => messageId === item.messageId);
    if (this.inbox[index]?.placement === item.placement) this.inbox = this.inbox.with(index, item);
    else this.inbox = [...this.inbox.filter((_, i) => i !== index), item];
  }

  /**
   * Deltas come without gaps, and start over from offset 0 on a new connection. Those of a call's
   * arguments are not shown, but tell that the model is at work.
   * @param {LogEvent} event
   */
  #stream({ type, data: delta }) {
    const key = replyKey(delta);
    if (!this.#turnOpen || key === this.#lastReply) return;
    [this.movedAt, this.retry] = [Date.now(), undefined];
    if (type === 'tool/delta') return;
    /** @type {Reply} */
    const draft = this.draft?.key === key ? this.draft : { kind: 'reply', key, text: '', reasoning: '', streaming: true };
    const part = delta.text === undefined ? 'reasoning' : 'text';
    this.draft = { ...draft, [part]: (delta.offset === 0 ? '' : draft[part]) + delta[part] };
  }
}
