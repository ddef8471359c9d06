/** @import {Block, Ending, Failure, LogEvent, Message, Ref} from '../types.js' */
import { describeFailure, t } from '../strings.js';
import { imagesOf, isPerson, messageOf, splitNotice, textOf } from './message.js';

/**
 * @typedef {object} Reply
 * @property {'reply'} kind
 * @property {string} key The same while it streams and once it is logged.
 * @property {string} text
 * @property {string} reasoning
 * @property {boolean} [streaming]
 * @property {number} [forkAt] The seq of the turn's end, if this is the turn's last row.
 * @property {number} [run] That of the turn, if this is its last row and the session made it.
 */

/**
 * @typedef {object} Call
 * @property {'call'} kind
 * @property {string} key
 * @property {string} name
 * @property {string} arguments
 * @property {string} callId
 * @property {CallState} state
 * @property {{text: string, images: Ref[]}} [result]
 * @property {string} [plan] The Markdown that it puts up for review.
 * @property {string} [feedback] What the person said with their verdict.
 * @property {string} [childId] The subagent that it started or wrote to.
 */

/** @typedef {'queued' | 'running' | 'waiting' | 'done' | 'failed' | 'denied' | 'stopped' | 'unknown' | 'approved' | 'rejected'} CallState */

/** @typedef {{kind: 'command', key: string, line: string, result?: {kind: string, text: string}}} CommandRow */

/**
 * @typedef {object} Note
 * @property {'note'} kind
 * @property {string} key
 * @property {'info' | 'warning' | 'error'} tone
 * @property {string} text
 * @property {string} [detail]
 * @property {string} [summary] Markdown, folded away.
 * @property {string} [sessionId] A session to link to.
 */

/** @typedef {Message | Reply | Call | CommandRow | Note} Row */

/** @type {Record<string, CallState>} The codes of results that are errors but no failure of the tool. */
const STATE_OF_CODE = { TOOL_DENIED: 'denied', ABORTED: 'stopped', ABORTED_BEFORE_DISPATCH: 'stopped', TOOL_OUTCOME_UNKNOWN: 'unknown' };

/** @param {{turn: number, step: number}} place */
export const replyKey = ({ turn, step }) => `reply:${turn}:${step}`;

/** The rows that a stretch of the log shows as. A row that changes is replaced, so that views can skip the rest. */
export class Transcript {
  /** @type {Row[]} */
  rows = [];
  /** @type {number[]} The seq of the event that added each row. */
  #seqs = [];
  /** @type {Map<string, number>} The rows of calls and commands that wait for their result. */
  #open = new Map();
  /** @type {Map<string, string>} The call that each question is about. */
  #asked = new Map();
  /** @type {Map<string, {time: string, seq: number}>} When each child was started. */
  started = new Map();

  /** @param {LogEvent[]} events */
  constructor(events = []) {
    for (const event of events) this.append(event);
  }

  get hasOpenCalls() {
    return [...this.#open.values()].some((index) => this.rows[index].kind === 'call');
  }

  /** The texts that are shown as Markdown without being unfolded. */
  get markdown() {
    return this.rows.flatMap((row) => {
      if (row.kind === 'message') return isPerson(row.source) ? [] : splitNotice(row.text).body;
      return row.kind === 'reply' ? row.text : (row.kind === 'call' && row.plan) || [];
    });
  }

  /** @param {LogEvent} event */
  append(event) {
    const { seq = 0, time, type, data } = event;
    switch (type) {
      case 'user/message':
        this.rows.push(messageOf(data));
        break;
      case 'assistant/message':
        this.#reply(replyKey(data), data.content);
        break;
      case 'tool/call':
        this.#change(data.callId, () => ({ state: 'running' }));
        break;
      case 'question/asked':
        this.#asked.set(data.questionId, data.callId);
        this.#change(data.callId, () => ({ state: 'waiting', plan: data.plan }));
        break;
      case 'question/answered':
        this.#change(this.#asked.get(data.questionId), () => verdictOf(data));
        break;
      case 'mail/sent':
        if (data.kind === 'start') this.started.set(data.to, { time, seq });
        if (data.kind === 'start' || data.kind === 'message') this.#change(data.callId, () => ({ childId: data.to }));
        break;
      case 'tool/result':
        this.#change(data.callId, (call) => ({ state: outcomeOf(call, data) }));
        this.#close(`call:${data.callId}`, { text: textOf(data.content), images: imagesOf(data.content) });
        break;
      case 'command/run':
        this.#begin(data.commandId, { kind: 'command', key: `command:${seq}`, line: `/${data.name} ${data.args}`.trim() });
        break;
      case 'command/done':
        this.#close(data.commandId, data);
        break;
      case 'session/created':
        // A fork has its source's conversation, but not its runs.
        this.rows = this.rows.map((row) => (row.kind === 'reply' ? { ...row, run: undefined } : row));
        break;
      case 'session/rewound':
        this.#rewind(data.seq);
        break;
      case 'turn/end': {
        const last = this.rows.findLastIndex((row) => row.kind !== 'command' && row.kind !== 'note');
        const row = this.rows[last];
        if (row?.kind === 'reply') this.rows[last] = { ...row, forkAt: seq, run: data.run };
      }
    }
    const note = noteOf(event);
    if (note) this.rows.push({ kind: 'note', key: `note:${seq}`, ...note });
    while (this.#seqs.length < this.rows.length) this.#seqs.push(seq);
  }

  /** @param {number} from The seq of the first event whose rows go. */
  #rewind(from) {
    const kept = this.#seqs.findLastIndex((seq) => seq < from) + 1;
    this.rows.length = this.#seqs.length = kept;
    for (const [id, index] of this.#open) if (index >= kept) this.#open.delete(id);
  }

  /**
   * @param {string} key
   * @param {Block[]} content
   */
  #reply(key, content) {
    const [text, reasoning] = [textOf(content), textOf(content, 'reasoning')];
    if (text.trim() || reasoning.trim()) this.rows.push({ kind: 'reply', key, text, reasoning });
    for (const { callId = '', name = '', arguments: json = '' } of content.filter(({ type }) => type === 'tool-call')) {
      this.#begin(`call:${callId}`, { kind: 'call', key: `${key}:${callId}`, callId, name, arguments: json, state: 'queued' });
    }
  }

  /**
   * Changes a call that has no result yet.
   * @param {string | undefined} callId
   * @param {(call: Call) => Partial<Call>} change
   */
  #change(callId, change) {
    const index = this.#open.get(`call:${callId}`) ?? -1;
    const call = this.rows[index];
    if (call?.kind === 'call') this.rows[index] = { ...call, ...change(call) };
  }

  /**
   * @param {string} id
   * @param {Call | CommandRow} row
   */
  #begin(id, row) {
    this.#open.set(id, this.rows.push(row) - 1);
  }

  /**
   * A result whose call is on an earlier page shows once that page has been read.
   * @param {string} id
   * @param {any} result
   */
  #close(id, result) {
    const index = this.#open.get(id);
    if (index === undefined) return;
    this.#open.delete(id);
    this.rows[index] = { .../** @type {Call | CommandRow} */ (this.rows[index]), result };
  }
}

/**
 * @param {{kind: string, approve?: boolean, text?: string, cancelled?: boolean}} answer
 * @returns {Partial<Call>}
 */
function verdictOf({ kind, approve, text, cancelled }) {
  if (kind !== 'plan-review' || cancelled) return { state: 'running' };
  return { state: approve ? 'approved' : 'rejected', feedback: text };
}

/**
 * @param {Call} call
 * @param {{isError: boolean, code?: string}} result
 * @returns {CallState}
 */
function outcomeOf({ state }, { isError, code = '' }) {
  if (state === 'approved' || state === 'rejected') return state;
  return isError ? (STATE_OF_CODE[code] ?? 'failed') : 'done';
}

/**
 * Words an event that is no message, if it is worth a line.
 * @param {LogEvent} event
 * @returns {Omit<Note, 'kind' | 'key'> | undefined}
 */
export function noteOf({ type, data }) {
  switch (type) {
    case 'session/created':
      return data.forkedFrom ? { tone: 'info', text: t('forked'), sessionId: data.forkedFrom } : undefined;
    case 'session/rewound':
      return { tone: 'info', text: t('rewound') };
    case 'step/retry':
      return { tone: 'warning', text: t('retried', { attempt: data.attempt, why: describeFailure(data.error) }), detail: data.error?.message };
    case 'images/omitted':
      return { tone: 'warning', text: t('imagesOmitted'), detail: data.text };
    case 'message/omitted':
      return { tone: 'warning', text: t('messageOmitted'), detail: data.text };
    case 'tool/omitted':
      return { tone: 'warning', text: t('toolOmitted', { name: data.name }), detail: data.text };
    case 'compaction/end':
      if (data.error) return { tone: 'warning', text: t('compactionFailed'), detail: data.error.message };
      return { tone: 'info', text: t('compacted'), summary: data.summary };
    case 'turn/end':
      return endingOf(data.reason, data.error);
    default:
      return undefined;
  }
}

/**
 * @param {Ending} reason
 * @param {Failure} [error]
 * @returns {Omit<Note, 'kind' | 'key'> | undefined}
 */
function endingOf(reason, error) {
  if (reason === 'completed') return undefined;
  if (reason === 'aborted') return { tone: 'info', text: t('end.aborted') };
  return { tone: reason === 'error' ? 'error' : 'warning', text: t(`end.${reason}`, { why: describeFailure(error) }), detail: error?.message };
}
