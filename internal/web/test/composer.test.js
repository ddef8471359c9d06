import { deepEqual, equal, match, rejects } from 'node:assert/strict';
import { test } from 'node:test';
import { parseCommand } from '../static/js/state/composer.js';
import { Fields } from '../static/js/state/fields.js';
import { modeOf } from '../static/js/state/keys.js';
import { STRINGS } from '../static/js/strings.js';
import { file, rig } from './rig.js';

test('a command is a slash and a name at the very start', () => {
  deepEqual(parseCommand('/GOAL\npause'), { name: 'goal', rest: '\npause' });
  for (const text of ['/usr/bin is missing', ' /goal', '/', '/1st', '/goal?', `/${'a'.repeat(65)}`]) equal(parseCommand(text), undefined, text);
});

test('Enter queues, with Ctrl or Cmd it steers, and an input method keeps its own', () => {
  const keys = [{}, { ctrlKey: true }, { metaKey: true }, { shiftKey: true }, { isComposing: true }, { keyCode: 229 }];
  deepEqual(keys.map((key) => modeOf({ key: 'Enter', ...key })), ['queue', 'steer', 'steer', undefined, undefined, undefined]);
});

test('a blank draft sends nothing, and an image alone sends no text', async () => {
  const page = rig();
  await page.send(' \n');
  equal(page.requests.length, 0);
  page.composer.attach([file('a')]);
  await page.send(' \n');
  deepEqual(page.requests[0].content, [{ type: 'image', name: 'a', mediaType: 'image/png' }]);
});

test('the menu claims a command, or opens its popup and leaves the images', () => {
  const page = rig();
  const { composer } = page;
  composer.attach([file('a')]);
  composer.type('/go');
  deepEqual(composer.menu.map(({ name }) => name), ['go', 'goal']);
  composer.press({ key: 'ArrowUp' });
  composer.press({ key: 'Enter' });
  deepEqual([page.draft(), composer.claim.name, composer.menu], [['/goal ', 'a'], 'goal', []]);

  composer.type('/m');
  equal(composer.press({ key: 'Enter', isComposing: true }), false);
  composer.press({ key: 'Enter' });
  deepEqual([page.draft(), page.popups, page.notices], [['', 'a'], 1, []]);
});

for (const [text, why] of [['/compact', /no images/], ['/model', /no images/], ['/model x', /no images/], ['/nope', /no command/], ['é'.repeat(51), /limit/]]) {
  test(`${text} with an image is refused aloud, and nothing is lost`, async () => {
    const page = rig();
    page.composer.attach([file('a')]);
    await page.send(text);
    match(page.composer.draft.refusal, why);
    deepEqual([page.draft(), page.requests, page.popups], [[text, 'a'], [], 0]);
  });
}

test('each file that is not taken is named', async () => {
  const page = rig();
  page.composer.attach([file('doc', 6, 'application/pdf'), file('empty', 0), file('huge', 11), file('a', 8), file('b', 8), file('c')]);
  await page.send('too much together');
  deepEqual(page.draft(), ['too much together', 'a', 'b']);
  equal(page.notices.length, 1);
  match(page.notices[0], /^doc .*\nempty .*\nhuge .*\nc .*at most 2/);
  match(page.composer.draft.refusal, /^The attachments add up/);
});

test('only success clears a command, and only what it took', async () => {
  const page = rig();
  page.composer.attach([file('a')]);
  await page.send('/goal pause');
  await page.answer({ kind: 'error', text: 'no' });
  deepEqual([page.draft(), page.notices], [['/goal pause', 'a'], ['no']]);

  await page.send('/goal build');
  await page.send('/goal build');
  equal(page.requests.length, 2);
  page.composer.type('/goal build and then');
  page.composer.attach([file('b')]);
  await page.answer({ kind: 'success' });
  deepEqual([page.draft(), page.images.size], [['and then', 'b'], 1]);
});

test('every string is in both languages, with the same blanks', () => {
  const blanks = (text) => text.match(/\{\w+\}/g)?.sort();
  for (const [key, [english, chinese]] of Object.entries(STRINGS)) {
    match(chinese, /\p{Script=Han}/u, key);
    deepEqual(blanks(chinese), blanks(english), key);
  }
});

test('the model of a new session outlasts a reload', () => {
  const first = rig();
  first.composer.model = 'other';
  equal(rig(first.records).composer.model, 'other');
});

test('text typed beside the composer is kept, and goes to the draft when its subject has gone', async () => {
  const { shelf, drafts } = rig();
  new Fields(shelf, drafts).set('s', 'question', 'why');
  const fields = new Fields(shelf, drafts);
  await rejects(fields.spend('question', () => Promise.reject(new Error('offline'))));
  deepEqual([fields.get('question'), fields.rescue('s', () => true), fields.rescue('s'), drafts.get('s').text], ['why', false, true, 'why']);
});

test('a file that is no image goes as a file, with a command that takes one', async () => {
  const page = rig();
  page.composer.attach([file('doc', 1, 'application/pdf'), file('drawing', 1, 'image/svg+xml')]);
  match(page.notices[0], /^drawing .* at most 1 files/);
  await page.send('/compact');
  match(page.composer.draft.refusal, /takes no files/);
  page.composer.attach([file('a')]);
  await page.send('/goal read');
  deepEqual([page.requests[0].images, page.requests[0].files].map(([{ name }]) => name), ['a', 'doc']);
});
