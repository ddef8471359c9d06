// Walks the page's main paths in Firefox, which chromedp can't drive. TestMainPathsInFirefox runs it.

import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';

const puppeteer = createRequire(new URL('../node/', import.meta.url))('puppeteer-core');
const [executablePath, url, token, photo] = process.argv.slice(2);
const probe = readFileSync(new URL('probe.js', import.meta.url), 'utf8');

const browser = await puppeteer.launch({
  browser: 'firefox', executablePath, acceptInsecureCerts: true, timeout: 120_000, protocolTimeout: 60_000,
  // Every name resolves to this machine, so that Firefox asks no one else for anything. It is also told that it has a mouse.
  extraPrefsFirefox: { 'network.dns.forceResolve': '127.0.0.1', 'ui.primaryPointerCapabilities': 6, 'ui.prefersReducedMotion': 1 },
});
const page = await browser.newPage();
const errors = [];
page.on('pageerror', (error) => errors.push(error));

const until = (holds, ...args) => page.evaluate(`probe.until(() => (${holds})(...${JSON.stringify(args)}))`);
const sees = (selector, ...texts) => until('(selector, texts) => probe.shows(selector, texts)', selector, texts);
const seesImage = (selector) => until('(selector) => probe.all(selector + " img").some((image) => image.naturalWidth)', selector);
const click = async (selector, count = 1) => page.mouse.click(...(await page.evaluate(`probe.aim(${JSON.stringify(selector)})`)), { count });
const submit = (text) => page.keyboard.type(`${text}\n`);

try {
  await page.setViewport({ width: 1180, height: 780 });
  await page.evaluateOnNewDocument(`{${probe}}`);
  await page.goto(url);
  await sees('#token', '');
  await submit(token);
  await sees('.account', 'operator');

  await (await page.$('.composer [type=file]')).uploadFile(photo);
  await seesImage('.rail');
  await page.keyboard.type('a draft');
  await until('() => !probe.unsaved()');
  await page.reload();
  await seesImage('.rail');
  await submit('');
  await sees('.reply', 're: a draft, with 1 images');
  await sees('.reply strong', 're:');
  await seesImage('.rows');

  await submit('ask');
  await click('.options button', 2);
  await sees('.reply:last-child', 're: North');

  await submit('hang');
  await sees('.reply:last-child', 'so far');
  for (const text of ['one', 'two']) await submit(text);
  await sees('.queued li:not([data-pending])', 'one', 'two');
  await click('.queued li:last-child .do-trash', 2);
  await sees('.queued li', 'one');
  await click('.do-stop');
  await sees('.reply:last-child', 're: one');

  await click('header .do-timeline');
  await sees('.overview h2', 'Run 3');
  await click('.overview .do-previous', 2);
  await click('.line[data-kind=tool]');
  await sees('.detail .part', 'Which way?', 'North');
  await page.keyboard.press('ArrowDown');
  await sees('.detail h2', 'Wait for an answer');
  await click('header .do-chat');

  await click('header .do-clock');
  await page.keyboard.type('wake up');
  await click('dialog [value=repeating]');
  await click('dialog .mono');
  await submit('@yearly');
  await sees('.timers li', 'wake up');
  await click('.do-filter');
  await click('.filters [value=failed]');
  await sees('.session');
  await click('.do-filter');

  await click('#draft');
  await submit('/plan');
  await sees('.chip.plan', 'Plan');
  await click('header .do-fork');
  await sees('h1', 'Fork of a draft');
  await click('header .do-trash');
  await click('dialog .danger');
  await sees('.session', 'a draft');

  await click('.screens a:last-child');
  await sees('tbody tr', 'main');
  await until('() => probe.all(".pillar").some((bar) => bar.offsetHeight > 50)');
  await click('.screens a');
  await click('.cards a');
  await sees('.diff ins', 'Be brief.');
  await click('.start');
  await sees('.persona', 'guide');
  await submit('hello');
  await sees('header .version', 'guide v2');
  await click('.account');
  await Promise.all([page.waitForNavigation(), click('.choice[value=acme]')]);
  await sees('.acting', 'acme');
  await sees('.sessions .empty', '');

  await click('.do-leave');
  await Promise.all([page.waitForNavigation(), click('dialog .danger')]);
  await sees('#token', '');
  if (errors.length > 0) throw new AggregateError(errors, 'the page threw');
} catch (error) {
  console.error(errors, 'The page shows:', await page.evaluate('document.body.innerText'));
  throw error;
} finally {
  await browser.close();
}
