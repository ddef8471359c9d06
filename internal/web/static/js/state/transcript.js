/** @import {Block, LogEvent, Message, Ref} from '../types.js' */
import { t } from '../strings.js';
import { imagesOf, isPerson, messageOf, textOf } from './message.js';

/**
 * @typedef {object} Reply
 * @property {'reply'} kind
 * @property {string} key The same while it streams and once it is logged.
 * @property {string} text
 * @property {string} reasoning
 * @property {boolean} [streaming]
 * @property {number} [forkAt] The seq of the turn's end, if this is the turn's last row.
 */

/**
 * @typedef {object} Call
 * @property {'call'} kind
 * @property {string} key
 * @property {string} name
 * @property {string} arguments
 * @property {{text: string, images: Ref[], isError: boolean}} [result]
 */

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

/** @param {{turn: number, step: number}} place */
export const replyKey = ({ turn, step }) => `reply:${turn}:${step}`;

/** The rows that a stretch of the log shows as. A row that changes is replaced, so that views can skip the rest. */
export class Transcript {
  /** @type {Row[]} */
  rows = [];
  /** @type {Map<string, number>} The rows of calls and commands that wait for their result. */
  #open = new Map();

  /** @param {LogEvent[]} events */
  constructor(events = []) {
    for (const event of events) this.append(event);
  }

  /** The texts that are shown as Markdown without being unfolded. */
  get markdown() {
    return this.rows.flatMap((row) => (row.kind === 'reply' || (row.kind === 'message' && !isPerson(row.source)) ? row.text : []));
  }

  /** @param {LogEvent} event */
  append(event) {
    const { seq, type, data } = event;
    switch (type) {
      case 'user/message':
        this.rows.push(messageOf(data));
        break;
      case 'assistant/message':
        this.#reply(replyKey(data), data.content);
        break;
      case 'tool/result':
        this.#close(`call:${data.callId}`, { text: textOf(data.content), images: imagesOf(data.content), isError: data.isError });
        break;
      case 'command/run':
        this.#begin(data.commandId, { kind: 'command', key: `command:${seq}`, line: `/${data.name} ${data.args}`.trim() });
        break;
      case 'command/done':
        this.#close(data.commandId, data);
        break;
      case 'turn/end': {
        const last = this.rows.findLastIndex((row) => row.kind !== 'command' && row.kind !== 'note');
        const row = this.rows[last];
        if (row?.kind === 'reply') this.rows[last] = { ...row, forkAt: seq };
      }
    }
    const note = noteOf(event);
    if (note) this.rows.push({ kind: 'note', key: `note:${seq}`, ...note });
  }

  /**
   * @param {string} key
   * @param {Block[]} content
   */
  #reply(key, content) {
    const [text, reasoning] = [textOf(content), textOf(content, 'reasoning')];
    if (text.trim() || reasoning.trim()) this.rows.push({ kind: 'reply', key, text, reasoning });
    for (const block of content.filter(({ type }) => type === 'tool-call')) {
      this.#begin(`call:${block.callId}`, { kind: 'call', key: `${key}:${block.callId}`, name: block.name ?? '', arguments: block.arguments ?? '' });
    }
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
 * @param {LogEvent} event
 * @returns {Omit<Note, 'kind' | 'key'> | undefined}
 */
function noteOf({ type, data }) {
  switch (type) {
    case 'session/created':
      return data.forkedFrom ? { tone: 'info', text: t('forked'), sessionId: data.forkedFrom } : undefined;
    case 'step/retry':
      return { tone: 'warning', text: t('retried', { attempt: data.attempt }), detail: data.error?.message };
    case 'images/omitted':
      return { tone: 'warning', text: t('imagesOmitted'), detail: data.text };
    case 'message/omitted':
      return { tone: 'warning', text: t('messageOmitted'), detail: data.text };
    case 'compaction/end':
      if (data.error) return { tone: 'warning', text: t('compactionFailed'), detail: data.error.message };
      return { tone: 'info', text: t('compacted'), summary: data.summary };
    case 'turn/end':
      return endingOf(data.reason, data.error?.message);
    default:
      return undefined;
  }
}

/**
 * @param {'completed' | 'aborted' | 'error' | 'budget' | 'max-tokens' | 'max-steps'} reason
 * @param {string} [detail]
 * @returns {Omit<Note, 'kind' | 'key'> | undefined}
 */
function endingOf(reason, detail) {
  if (reason === 'completed') return undefined;
  if (reason === 'aborted') return { tone: 'info', text: t('end.aborted') };
  return { tone: reason === 'error' ? 'error' : 'warning', text: t(`end.${reason}`), detail };
}
