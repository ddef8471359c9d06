import { deepEqual, equal, match } from 'node:assert/strict';
import { test } from 'node:test';
import { parseCommand } from '../static/js/state/composer.js';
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
  deepEqual(page.requests[0].content, [{ type: 'image', name: 'a' }]);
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
    match(page.notices.join(), why);
    deepEqual([page.draft(), page.requests, page.popups], [[text, 'a'], [], 0]);
  });
}

test('each file that is not taken is named', async () => {
  const page = rig();
  page.composer.attach([file('doc', 1, 'application/pdf'), file('empty', 0), file('huge', 11), file('a', 8, ''), file('b', 8), file('c')]);
  await page.send('too much together');
  deepEqual(page.draft(), ['too much together', 'a', 'b']);
  match(page.notices.join('|'), /^doc .*\|empty .*\|huge .*\|.*at most 2.*\|The images add up/);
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
