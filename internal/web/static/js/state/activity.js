/** @import {Conversation} from './conversation.js' */
import { formatTime } from '../format.js';
import { describeFailure, t } from '../strings.js';

/** A model that has sent nothing for this long is worth a word. */
const QUIET_MS = 15_000;

/**
 * Says what a session is doing or waiting for, or nothing if it is idle.
 * @param {Conversation} conversation
 * @param {number} now
 */
export function activityOf(conversation, now) {
  const { retry, model, movedAt } = conversation;
  if (conversation.compacting) return t('compacting');
  if (conversation.questions.length > 0) return t('status.waiting');
  if (!conversation.busy) return '';
  if (conversation.inLine) return t('wait.place', { model });
  const nextAt = Date.parse(retry?.nextAt ?? '');
  if (retry && nextAt > now) return t('wait.until', { why: describeFailure(retry.error), time: formatTime(nextAt) });
  if (retry?.giveUpAt) return t('wait.forModel', { why: describeFailure(retry.error), time: formatTime(retry.giveUpAt) });
  const since = Math.max(movedAt, nextAt || 0);
  if (conversation.awaitsModel && now - since > QUIET_MS) return t('wait.silent', { model, time: formatTime(since) });
  return t('status.running');
}
