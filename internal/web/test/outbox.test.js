import { deepEqual, equal } from 'node:assert/strict';
import { test } from 'node:test';
import { Refusal, SILENCE_MS, Silence } from '../static/js/host/request.js';
import { NEW } from '../static/js/state/drafts.js';
import { place } from '../static/js/state/placement.js';
import { file, rig, settle } from './rig.js';

const places = (page) => Object.values(place([], page.outbox.of('s'))).map((list) => list.map(({ text }) => text).join());
const texts = (page) => page.requests.map(({ content }) => content.at(-1).text);

test('a place is decided at submission, and stays', async () => {
  const page = rig();
  await page.send('idle', 'steer');
  await page.send('behind');
  page.busy = true;
  await page.send('steer', 'steer');
  page.busy = false;
  deepEqual(places(page), ['idle', 'behind', 'steer']);
});

test('submissions leave in order, and are repeated under their rpcId', async () => {
  const page = rig();
  await page.send('one');
  await page.send('two');
  for (const failure of [new TypeError('network'), new Refusal(503, {}), new Refusal(429, {}), new Refusal(401, {})]) {
    await page.answer(failure);
    page.outbox.resume();
    await settle();
  }
  await page.answer({ seq: 2 });
  deepEqual(texts(page), ['one', 'one', 'one', 'one', 'one', 'two']);
  equal(new Set(page.requests.map(({ rpcId }) => rpcId)).size, 2);
});

test('a limit that lasts for hours is not waited out', async () => {
  const page = rig();
  await page.send('one');
  await page.answer(new Refusal(429, { detail: 'try again after 00:00 UTC' }, 3600));
  deepEqual([page.draft(), page.composer.draft.refusal, page.outbox.of('s')], [['one'], 'try again after 00:00 UTC', []]);
});

test('a submission shows until the conversation has it, whichever is first of answer and event', async () => {
  const page = rig();
  page.composer.attach([file('a')]);
  await page.send('one');
  await page.send('two');
  await page.send('three');
  await page.answer({ seq: 5 });
  page.outbox.handOff({ id: 's', seq: 4, has: () => false });
  deepEqual(places(page), ['one', 'two,three', '']);

  page.outbox.handOff({ id: 's', seq: 6, has: (rpcId) => rpcId === page.requests[1].rpcId });
  await settle();
  deepEqual([places(page), texts(page), page.images.size], [['', 'three', ''], ['one', 'two', 'three'], 0]);
});

test('what is refused goes back ahead of the draft, with what was behind it', async () => {
  const page = rig();
  page.composer.attach([file('a')]);
  await page.send('one');
  await page.send('two');
  page.composer.type('three');
  await page.answer(new Refusal(422, { detail: 'bad image' }));
  deepEqual([page.draft(), page.notices, texts(page), page.images.size], [['one\n\ntwo\n\nthree', 'a'], ['bad image'], ['one'], 1]);
});

test('a message to a deleted session goes to the draft of a new one', async () => {
  const page = rig();
  await page.send('one');
  await page.answer(new Refusal(404, { code: 'session/not-found' }));
  equal(page.drafts.get(NEW).text, 'one');
});

test('a second page sends what the first left, and a refusal is returned once', async () => {
  const first = rig();
  await first.send('one');
  await first.send('two');
  const second = rig(first.records, first.images);
  await settle();
  equal(second.requests[0].rpcId, first.requests[0].rpcId);
  for (const page of [first, second]) await page.answer(new Refusal(422, {}));
  deepEqual([second.draft(), texts(second)], [['one\n\ntwo'], ['one']]);
});

test('a submission too old to repeat safely goes back to the draft', async () => {
  const first = rig();
  await first.send('one');
  for (const record of first.records.values()) record.at -= 7 * 24 * 3600 * 1000;
  const second = rig(first.records);
  await settle();
  deepEqual([second.draft(), second.requests, second.notices.length], [['one'], [], 1]);
});

test('taking back waits for the attempt that is under way', async () => {
  for (const [outcome, draft] of [[{ seq: 2 }, ''], [new TypeError('network'), 'one']]) {
    const page = rig();
    await page.send('one');
    page.outbox.withdraw(page.requests[0].rpcId);
    await page.answer(outcome);
    deepEqual(page.draft(), [draft]);
  }
});

test('one session is created for all that is written before it exists', async () => {
  const page = rig();
  page.composer.sessionId = NEW;
  await page.send('one');
  await page.send('two');
  page.composer.type('three');
  await page.answer({ id: 's' });
  await page.answer({ seq: 2 });
  deepEqual(page.requests.map(({ name, sessionId }) => [name, sessionId]), [['create', undefined], ['prompt', 's'], ['prompt', 's']]);
  deepEqual([page.draft(), page.drafts.get(NEW).text], [['three'], '']);
});

test('a send that gets no answer says so, and is repeated with more time', async () => {
  const page = rig();
  await page.send('one');
  await page.answer(new Silence());
  equal(page.outbox.of('s')[0].trouble, 'The host has not answered');
  page.outbox.resume();
  await settle();
  deepEqual([page.requests[1].rpcId, page.requests[1].silenceMs], [page.requests[0].rpcId, 2 * SILENCE_MS]);
});

/** Returns a page on which the first of these messages has failed, and has been taken back. */
async function takenBack(...messages) {
  const page = rig();
  for (const text of messages) await page.send(text);
  page.outbox.withdraw(page.requests[0].rpcId);
  await page.answer(new TypeError('network'));
  return page;
}

test('taking back returns what was behind too, in order', async () => {
  const page = await takenBack('one', 'two', 'three');
  deepEqual([page.draft(), texts(page)], [['one\n\ntwo\n\nthree'], ['one']]);
});

test('what was taken back and is sent unchanged keeps its rpcId', async () => {
  const page = await takenBack('one', 'two');
  page.composer.submit('queue');
  await settle();
  await page.answer({ seq: 2 });
  deepEqual([texts(page), page.requests[1].rpcId, page.draft()], [['one', 'one', 'two'], page.requests[0].rpcId, ['']]);

  const edited = await takenBack('one');
  await edited.send('one more');
  deepEqual([texts(edited), new Set(edited.requests.map(({ rpcId }) => rpcId)).size], [['one', 'one more'], 2]);
});

test('what a closed tab left goes out ahead of a later message', async () => {
  const open = rig();
  await rig(open.records).send('first');
  await open.send('second');
  await open.answer({ seq: 2 });
  deepEqual(texts(open), ['first', 'second']);
});

test('each new session is its own, though the host has created neither', async () => {
  const page = rig();
  for (const text of ['one', 'two']) {
    page.composer.sessionId = NEW;
    await page.send(text);
  }
  page.requests.forEach(({ resolve }, i) => resolve({ id: `s${i}` }));
  await settle();
  deepEqual(page.requests.slice(2).map(({ sessionId, content }) => [sessionId, content[0].text]), [['s0', 'one'], ['s1', 'two']]);
});

test('a refused first message gives up its session, and its reason outlasts a reload', async () => {
  const page = rig();
  page.composer.sessionId = NEW;
  await page.send('one');
  await page.answer({ id: 's' });
  await page.answer(new Refusal(422, { detail: 'no' }));
  const { text, refusal } = rig(page.records).drafts.get(NEW);
  deepEqual([page.unused, page.composer.sessionId, text, refusal], [['s'], NEW, 'one', 'no']);
});
