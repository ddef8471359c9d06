import { deepEqual, equal } from 'node:assert/strict';
import { test } from 'node:test';
import { readPage } from '../static/js/host/follower.js';
import { Conversation } from '../static/js/state/conversation.js';
import { Directory } from '../static/js/state/directory.js';
import { Transcript } from '../static/js/state/transcript.js';

const usage = { inputTokens: 1, outputTokens: 1, cachedTokens: 0 };
const session = (fields) => ({ id: 's', seq: 0, status: 'running', inbox: [], questions: [], usage, children: 0, createdAt: '2030-01-01T00:00:00Z', ...fields });
const log = (first, ...events) => events.map(([type, data], i) => ({ seq: first + i, type, data }));
const delta = (offset, text) => ({ type: 'assistant/delta', data: { turn: 1, step: 1, offset, text } });

test('a reply starts over on a new connection, and is dropped by a retry', () => {
  const conversation = new Conversation(session(), []);
  for (const event of [delta(0, '你'), delta(0, '你好'), delta(6, '!')]) conversation.apply(event);
  equal(conversation.draft.text, '你好!');
  conversation.apply(log(1, ['step/retry', { attempt: 1 }])[0]);
  equal(conversation.draft, undefined);

  for (const event of [...log(2, ['assistant/message', { turn: 1, step: 1, usage, content: [] }]), delta(0, 'late')]) conversation.apply(event);
  equal(conversation.draft, undefined);
});

test('a result finds its call on an earlier page', () => {
  const call = { type: 'tool-call', callId: 'c', name: 'look' };
  const conversation = new Conversation(session({ seq: 2 }), log(2, ['tool/result', { callId: 'c', content: [{ type: 'text', text: 'found' }] }]));
  conversation.prepend(log(1, ['assistant/message', { turn: 1, step: 1, content: [call] }]));
  deepEqual(conversation.transcript.rows.map(({ name, result }) => [name, result.text]), [['look', 'found']]);
});

test('a webhook that keeps failing does not push the conversation out of sight', async () => {
  const turn = [['assistant/message', { content: [{ type: 'text', text: 'hi' }] }], ['turn/end', { reason: 'error' }]];
  const opened = async (...events) => {
    const all = log(1, ...events);
    return new Conversation(session({ status: 'idle' }), await readPage(async (before) => all.slice(Math.max(before - 121, 0), before - 1), all.length + 1));
  };
  const buried = await opened(...turn, ...Array(300).fill(['webhook/failed', { error: 'refused' }]));
  deepEqual([buried.transcript.rows.map(({ kind }) => kind), buried.canRetry], [['reply', 'note'], true]);
  equal((await opened(...Array(100).fill(turn).flat())).first, 81);
});

test('what the model did not get, and why a turn ended, is shown', () => {
  const { rows } = new Transcript(log(1,
    ['images/omitted', { text: 'images' }], ['message/omitted', { text: 'message' }], ['compaction/end', { error: { message: 'summary' } }],
    ['turn/end', { reason: 'budget', error: { message: 'budget' } }], ['turn/end', { reason: 'completed' }]));
  deepEqual(rows.map(({ tone, detail }) => `${tone} ${detail}`), ['warning images', 'warning message', 'warning summary', 'warning budget']);
});

test('a late page neither undoes a change nor brings back a deleted session', async () => {
  const directory = new Directory({ list: async () => ({ sessions: [session({ id: 'a', seq: 1 }), session({ id: 'b' })] }) });
  const reloading = directory.reload('');
  directory.apply({ type: 'session/status', data: session({ id: 'a', seq: 2, status: 'idle' }) });
  directory.apply({ type: 'session/deleted', data: { id: 'b' } });
  await reloading;
  deepEqual(directory.roots('').map(({ id, status }) => [id, status]), [['a', 'idle']]);
});

test('a root waits for a grandchild whose parent is unknown', () => {
  const directory = new Directory({});
  directory.put(session({ status: 'idle' }));
  directory.put(session({ id: 'grandchild', parentId: 'child', rootId: 's', status: 'waiting' }));
  equal(directory.statusOf(directory.get('s')), 'waiting');
});

test('a tab that stays open does not grow for ever', async () => {
  const directory = new Directory({ list: async () => ({ sessions: [] }) });
  await directory.reload('');
  for (let i = 0; i < 6000; i++) directory.put(session({ id: `s${i}`, createdAt: new Date(i).toISOString() }));
  deepEqual([directory.crowded, directory.roots('').length], [true, 50]);
  await directory.reload('');
  deepEqual([directory.crowded, directory.roots('').length], [false, 0]);

  const conversation = new Conversation(session(), []);
  for (const event of log(1, ...Array(11).fill(['step/retry', {}]))) conversation.apply(event);
  conversation.trim(10);
  deepEqual([conversation.first, conversation.transcript.rows.length], [7, 5]);
});
