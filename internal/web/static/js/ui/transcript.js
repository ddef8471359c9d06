/** @import {App} from '../app.js' */
/** @import {Row} from '../state/transcript.js' */
/** @import {Message} from '../types.js' */
import { api } from '../host/api.js';
import { WINDOW } from '../host/follower.js';
import { activityOf } from '../state/activity.js';
import { NEW, isLocal } from '../state/drafts.js';
import { t } from '../strings.js';
import { button, iconButton } from './controls.js';
import { h, keyed, setText, show } from './dom.js';
import { rowView } from './rows.js';

/** Earlier messages are read when the top is this many pixels away. */
const AHEAD = 400;
const NEAR = 48;

/** @param {Row} row */
const keyOf = (row) => `${row.kind}:${row.key}`;

/**
 * The scrolling part of a conversation. It follows the end while the reader is
 * there, and otherwise holds what they are reading in place.
 * @param {App} app
 */
export function transcriptView(app) {
  const rows = h('div', { class: 'rows' });
  const earlier = button(t('earlier'), readEarlier, 'earlier');
  const welcome = h('div', { class: 'welcome' }, h('img', { src: 'static/icon.svg', alt: '' }), h('h2', {}, t('welcome')), h('p', {}, t('welcomeHint')));
  const activityText = h('span');
  const activity = h('p', { class: 'activity' }, h('span', { class: 'pulse' }), activityText);
  const retry = button('', () => app.attempt(api.retry(app.id)), 'retry');
  const content = h('div', { class: 'column' }, earlier, welcome, rows, activity, retry);
  const scroller = h('div', { class: 'transcript', tabindex: 0, role: 'region', 'aria-label': t('transcript'), onscroll: scrolled }, content);
  const latest = iconButton('down', t('latest'), follow);
  const announcement = h('p', { class: 'unseen', role: 'status' });
  const node = h('div', { class: 'stage' }, scroller, latest, announcement);
  /** @type {(rows: Row[]) => void} */
  const list = keyed(rows, keyOf, (row) => rowView(app, row));

  let sessionId = NEW;
  let following = true;
  let top = 0;
  let size = '';
  const sizeNow = () => `${scroller.clientWidth} ${scroller.clientHeight}`;
  /** @type {{row: HTMLElement, offset: number} | undefined} The first row in sight, while not following. */
  let anchor;
  let wasBusy = false;
  /** @type {Row[]} */
  let shown = [];
  /** @type {Map<string, {key: string, below: number}>} Where the reader left each session, if not at its end. */
  const bookmarks = new Map();
  /** While a button is held, the end is not followed, so that what is being clicked or selected stays put. */
  let pressed = false;

  const resized = new ResizeObserver(hold);
  resized.observe(content);
  resized.observe(scroller);
  // What the reader unfolds stays in sight, even if that leaves the end.
  rows.addEventListener('toggle', ({ target }) => {
    if (target instanceof Element && target.contains(document.activeElement)) requestAnimationFrame(() => settle(NEAR));
  }, true);

  scroller.addEventListener('mousedown', ({ button }) => (pressed = button === 0));
  for (const type of ['mouseup', 'dragend', 'blur']) {
    addEventListener(type, () => {
      if (pressed) requestAnimationFrame(() => app.render());
      pressed = false;
    });
  }

  function leave() {
    const row = !following && anchor && shown[[...rows.children].indexOf(anchor.row)];
    if (row && anchor) bookmarks.set(sessionId, { key: keyOf(row), below: anchor.offset - top });
    // What was written for a new session stays on screen as that session comes to be.
    if (!isLocal(sessionId)) list([]);
    [sessionId, following, wasBusy] = [app.id, true, false];
  }

  function returnToBookmark() {
    const bookmark = bookmarks.get(sessionId);
    bookmarks.delete(sessionId);
    const row = bookmark && rows.children[shown.findIndex((other) => keyOf(other) === bookmark.key)];
    if (!bookmark || !(row instanceof HTMLElement)) return;
    [scroller.scrollTop, following] = [row.offsetTop - bookmark.below, false];
    settle(2);
  }

  function follow() {
    following = true;
    hold();
  }

  /** Notes where the reader has scrolled to. Call it before a render, whose own shifts are not the reader's. */
  function look() {
    if (scroller.scrollTop !== top) settle(scroller.scrollTop > top ? NEAR : 2);
  }

  /** @param {number} slack How far from the end still counts as being there. */
  function settle(slack) {
    // A change of size moves the end too, as when a phone's keyboard goes away. That is not the reader's doing.
    if (following && size !== sizeNow()) return;
    top = scroller.scrollTop;
    following = scroller.scrollHeight - scroller.clientHeight - top < slack;
    const row = following ? undefined : /** @type {HTMLElement[]} */ ([...rows.children]).find((child) => child.offsetTop + child.offsetHeight > top);
    anchor = row && { row, offset: row.offsetTop };
  }

  function hold() {
    if (following) {
      if (!pressed) scroller.scrollTop = scroller.scrollHeight;
    } else if (anchor?.row.isConnected && anchor.row.offsetTop !== anchor.offset) {
      scroller.scrollTop += anchor.row.offsetTop - anchor.offset;
      anchor.offset = anchor.row.offsetTop;
    }
    [top, size] = [scroller.scrollTop, sizeNow()];
    show(latest, !following);
  }

  function scrolled() {
    look();
    show(latest, !following);
    if (!following && top < AHEAD && !earlier.hidden) readEarlier();
  }

  function readEarlier() {
    if (app.follower) void app.attempt(app.follower.readEarlier());
  }

  function activityLine() {
    const { conversation, follower } = app;
    if (!conversation) return follower && !follower.refusal ? t('loading') : '';
    return activityOf(conversation, Date.now()) || (app.directory.activeBelow(app.id).length > 0 ? t('childrenWork') : '');
  }

  /** Tells a screen reader of a reply once it is whole, and not of each word. */
  function announce() {
    if (wasBusy && !app.busy) {
      const last = app.conversation?.transcript.rows.at(-1);
      setText(announcement, last && 'text' in last ? last.text.slice(0, 300) : '');
    }
    wasBusy = app.busy;
  }

  return {
    node,
    follow,
    look,
    /** Call it before the transcript is hidden. It returns to the reader's place when it is next updated. */
    leave,
    /** @param {Message[]} arriving Messages that start a turn, and are not in the log yet. */
    update(arriving) {
      const { conversation } = app;
      if (sessionId !== app.id) leave();
      if (following && !bookmarks.has(sessionId)) conversation?.trim(WINDOW);
      shown = [...(conversation?.transcript.rows ?? []), ...(conversation?.draft ? [conversation.draft] : []), ...arriving];
      // A call to a child depends on more than its row, so it gets a new item and is updated.
      list(shown.map((row) => (row.kind === 'call' && row.childId ? { ...row } : row)));
      const first = conversation?.first ?? 1;
      show(earlier, first > 1);
      show(welcome, shown.length === 0 && first === 1 && (conversation || !app.follower));
      setText(activityText, activityLine());
      show(activity, activityText.textContent);
      setText(retry, t(conversation?.retry ? 'retryNow' : 'retry'));
      show(retry, conversation?.canRetry || conversation?.waits(Date.now()));
      announce();
      if (conversation) returnToBookmark();
      hold();
    },
  };
}
