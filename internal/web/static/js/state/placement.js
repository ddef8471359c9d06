/** @import {InboxItem, Message, Mode, Placement} from '../types.js' */
/** @import {Entry} from './outbox.js' */
import { messageOf } from './message.js';

/**
 * Says where the host will put a message if nothing changes meanwhile.
 * @param {Mode | 'command'} mode
 * @param {boolean} busy
 * @param {Entry[]} ahead A message among these will have started a turn.
 * @returns {Placement}
 */
export function predict(mode, busy, ahead) {
  if (!busy && ahead.every(({ submission }) => submission.mode === 'command')) return 'transcript';
  return mode === 'steer' ? 'steering' : 'queued';
}

/**
 * Sorts the messages that are not in the transcript yet by where they show: the
 * host's first, then those that it has yet to get.
 * @param {InboxItem[]} inbox
 * @param {Entry[]} pending
 */
export function place(inbox, pending) {
  /** @type {Record<Placement, Message[]>} */
  const places = { transcript: [], queued: [], steering: [] };
  for (const item of inbox) places[item.placement].push(messageOf(item));
  for (const { submission, trouble } of pending) {
    const { rpcId, mode, placement, text, images } = submission;
    if (mode !== 'command') places[placement].push({ kind: 'message', key: rpcId, rpcId, source: 'user', text, images, trouble });
  }
  return places;
}
