import { deepEqual, equal } from 'node:assert/strict';
import { test } from 'node:test';
import { formatCost, formatDuration } from '../static/js/format.js';
import { diff } from '../static/js/state/diff.js';
import { Remote } from '../static/js/state/remote.js';
import { linkToAgent, linkToRun, routeOf } from '../static/js/state/route.js';
import { Run, ticksOf } from '../static/js/state/run.js';
import { Transcript } from '../static/js/state/transcript.js';
import { lastDays } from '../static/js/state/usage.js';
import { settle } from './rig.js';

const at = (seconds) => new Date(seconds * 1000).toJSON();
const used = (costUsd) => ({ inputTokens: 10, outputTokens: 1, cachedTokens: 0, costUsd });
const span = (id, fields) => ({ id, kind: 'tool', start: at(1), end: at(2), outcome: 'done', ...fields });
const lane = (sessionId, parentId, cost, ...spans) => ({ sessionId, parentId, title: '', reason: 'completed', usage: used(cost), spans });

test('a run is a tree in which a child follows its call, and totals and problems reach the top', () => {
  const run = new Run({ start: at(0), end: at(9), lanes: [
    lane('top', undefined, 0.1, span('1', { childId: 'a' }), span('2', { childId: 'a' })),
    lane('a', 'top', 0.2, span('3')), lane('b', 'top', undefined), lane('c', 'b', 0.4, span('4', { omissions: 1 }), span('5', { end: undefined, outcome: undefined })),
  ] });
  const keys = (lens, isOpen = () => true) => run.lines(lens, isOpen).map(({ key, level }) => `${level} ${key}`).join();
  equal(keys('steps'), '1 top,2 top/1,2 a,3 a/3,2 top/2,2 b,3 c,4 c/4,4 c/5');
  equal(keys('steps', (member) => member === run.top), '1 top,2 top/1,2 a,2 top/2,2 b');
  equal(keys('agents'), '1 top,2 a,2 b,3 c');
  equal(keys('problems'), '1 top,2 b,3 c,4 c/4');
  deepEqual(run.top.total, { inputTokens: 40, outputTokens: 4, cachedTokens: 0, costUsd: 0.7 });
  equal(run.members.get('c').end, run.end);
});

test('times, costs and days are written as people would', () => {
  deepEqual([0.4, 999, 1250, 59_960, 125_000, 7_260_000].map(formatDuration), ['0 ms', '999 ms', '1.3 s', '1 min', '2 min 5 s', '2 h 1 min']);
  deepEqual([undefined, 0.00002, 0.0042, 0.5, 1234.567].map(formatCost), ['–', '<$0.0001', '$0.0042', '$0.50', '$1,234.57']);
  deepEqual(ticksOf({ start: 0, end: 200_000 }, 4), [0, 60_000, 120_000, 180_000]);
  deepEqual(ticksOf({ start: 130, end: 520 }, 4), [200, 300, 400, 500]);
  deepEqual(lastDays(2, Date.parse('2028-03-01T00:30:00+01:00')), ['2028-02-28', '2028-02-29']);
});

test('a comparison gives back both texts, and keeps the lines that they share', () => {
  const many = (mark) => Array.from({ length: 1100 }, (_, i) => mark + i).join('\n');
  for (const [before, after, shared] of [['', 'a', 0], ['a\na', 'a', 1], ['a\nb\nc\nd', 'x\nb\nd\ny', 2], [many('a'), many('b'), 0]]) {
    const lines = diff(before, after);
    const without = (left) => lines.filter(({ change }) => change !== left).map(({ text }) => text).join('\n');
    deepEqual([without('added'), without('removed'), lines.filter(({ change }) => change === 'same').length], [before, after, shared]);
  }
});

test('an answer that is no longer wanted is dropped, and a failure keeps the last value', async (t) => {
  t.mock.timers.enable({ apis: ['setTimeout'] });
  const [remote, readings] = [new Remote(() => {}), []];
  const read = () => new Promise((resolve, reject) => readings.push({ resolve, reject }));
  for (const key of ['old', 'new']) remote.want(key, read, 1);
  readings[1].resolve('new');
  readings[0].resolve('old');
  await settle();
  remote.want('new', read, 2);
  deepEqual([remote.value, readings.length], ['new', 2]);
  t.mock.timers.tick(600_000);
  remote.want('new', read, 2);
  readings[2].reject('down');
  await settle();
  deepEqual([remote.value, remote.error], ['new', 'down']);
});

test('an address names its screen', () => {
  const routes = [linkToRun('s', 3), linkToRun('s'), linkToAgent('guide', 2), '#/usage', '#/s/a b'].map(routeOf);
  deepEqual(routes.map(({ screen, number }) => [screen, number]), [['run', 3], ['run', undefined], ['agents', 2], ['usage', undefined], ['chat', undefined]]);
});

test('a rewind takes rows away, and an event of an unknown type adds none', () => {
  const say = (text) => ['user/message', { messageId: text, source: 'user', content: [{ type: 'text', text }] }];
  const events = [
    say('kept'), say('gone'), ['assistant/message', { content: [{ type: 'tool-call', callId: 'c' }] }], ['session/rewound', { seq: 2 }],
    ['later/invented', {}], say('new'), ['tool/result', { callId: 'c', content: [] }],
  ];
  const { rows } = new Transcript(events.map(([type, data], i) => ({ seq: i + 1, time: at(0), type, data })));
  deepEqual(rows.map((row) => row.messageId ?? row.kind), ['kept', 'note', 'new']);
});
