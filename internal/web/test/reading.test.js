import { deepEqual, equal, match } from 'node:assert/strict';
import { test } from 'node:test';
import { activityOf } from '../static/js/state/activity.js';
import { readArguments } from '../static/js/state/arguments.js';
import { Conversation } from '../static/js/state/conversation.js';
import { Directory } from '../static/js/state/directory.js';
import { splitNotice } from '../static/js/state/message.js';
import { Transcript } from '../static/js/state/transcript.js';
import { formatTime } from '../static/js/format.js';
import { t } from '../static/js/strings.js';

const time = '2030-01-01T12:00:00Z';
const start = Date.parse(time);
const usage = { inputTokens: 0, outputTokens: 0, cachedTokens: 0 };
const session = (fields) => ({ id: 's', seq: 0, title: '', model: 'main', status: 'running', inbox: [], questions: [], usage, createdAt: time, updatedAt: time, ...fields });
const log = (...events) => events.map(([type, data], i) => ({ seq: i + 1, time, type, data }));

test('arguments are readable, whole, and short ones come first', () => {
  const long = 'x'.repeat(7000);
  const json = String.raw`{"text":"${long}","path":"a\n\u4f60","path":"\u202eb","n":12345678901234567890,"o":{"k":["\u4f60",{}]}}`;
  deepEqual(readArguments(json).map(({ name, value }) => [name, value]), [
    ['path', 'a\n你'], ['path', String.raw`\u202eb`], ['n', '12345678901234567890'], ['o', '{\n  "k": [\n    "你",\n    {}\n  ]\n}'], ['text', long],
  ]);
  deepEqual(['{}', '{ }', '[1]', '{"a":'].map(readArguments), [[], [], undefined, undefined]);
});

test('a turn says what it waits for, and until when', () => {
  const conversation = new Conversation(session(), []);
  const error = { kind: 'rate-limit' };
  const [begun, delayed, down, resumed, counted, failed] = log(
    ['turn/start', {}], ['step/retry', { error, delayMs: 300_000 }], ['step/retry', { error, delayMs: 0, giveUpAt: '2030-01-02T12:00:00Z' }],
    ['step/resume', {}], ['usage/added', { usage: { ...usage, inputTokens: 7 } }], ['turn/end', { reason: 'error' }]);
  const after = (event, ms = 1000) => {
    conversation.apply(event);
    return activityOf(conversation, start + ms);
  };
  equal(after(begun), 'Working…');
  equal(after(begun, 60_000), `Waiting for main, which has sent nothing since ${formatTime(start)}.`);
  equal(after(delayed), `The provider is limiting requests. The next attempt is at ${formatTime(start + 300_000)}.`);
  match(after(down), /Waiting for the model to be back, until /);
  deepEqual([after(resumed), after(counted), conversation.usage.inputTokens, after(failed), conversation.canRetry], ['Working…', 'Working…', 7, '', true]);
});

test('a turn in line says so, and a model that writes a call is not silent', () => {
  const conversation = new Conversation(session(), []);
  const [begun, queued, resumed] = log(['turn/start', {}], ['step/queued', {}], ['step/resume', {}]).map((event) => ({ ...event, time: '2020-01-01T12:00:00Z' }));
  const after = (event) => {
    conversation.apply(event);
    return activityOf(conversation, Date.now());
  };
  after(begun);
  equal(after(queued), 'main is busy, and this turn is in line for it.');
  match(after(resumed), /has sent nothing/);
  deepEqual([after({ type: 'tool/delta', data: { turn: 1, step: 1, offset: 0, arguments: '{' } }), conversation.draft], ['Working…', undefined]);
});

test('a call shows its true state', () => {
  const stateAfter = (...events) => new Transcript(log(['assistant/message', { content: [{ type: 'tool-call', callId: 'c' }] }], ...events)).rows[0].state;
  const asked = ['question/asked', { questionId: 'q', callId: 'c' }];
  const result = (code) => ['tool/result', { callId: 'c', content: [], isError: Boolean(code), code }];
  deepEqual([
    stateAfter(), stateAfter(['tool/call', { callId: 'c' }]), stateAfter(asked), stateAfter(result()),
    ...['TOOL_DENIED', 'ABORTED', 'TOOL_OUTCOME_UNKNOWN', 'TOOL_FAILED'].map((code) => stateAfter(result(code))),
    stateAfter(asked, ['question/answered', { questionId: 'q', kind: 'plan-review' }], result()),
  ], ['queued', 'running', 'waiting', 'done', 'denied', 'stopped', 'unknown', 'failed', 'rejected']);
});

test('a tool that the model does without is named', () => {
  match(new Transcript(log(['tool/omitted', { name: 'odd', text: 'why' }])).rows[0].text, /the tool odd/);
});

test('a name can’t reverse the sentence around it', () => {
  equal(t('question.approval', { name: 'a\u202eb' }), 'Allow ab to run?');
});

test('a notice is shown without the id that leads it', () => {
  deepEqual(splitNotice('Subagent s_1 ("the \\"map\\"") failed (error):\n\nno'), { body: 'no', label: 'the "map"', ending: 'error' });
  deepEqual(splitNotice('plain'), { body: 'plain' });
});

test('children are listed as their parent started them', () => {
  const directory = new Directory({});
  directory.put(session({ id: 'b', parentId: 's', createdAt: '2030-01-01T12:00:01Z' }));
  directory.put(session({ id: 'a', parentId: 's', createdAt: '2030-01-01T12:00:02Z' }));
  directory.noteStarts(new Transcript(log(['mail/sent', { kind: 'start', to: 'a' }], ['mail/sent', { kind: 'start', to: 'b' }])).started);
  deepEqual(directory.childrenOf('s').map(({ id }) => id), ['a', 'b']);
});
