/** @import {App} from '../app.js' */
/** @import {Row} from '../state/transcript.js' */
/** @import {Message} from '../types.js' */
import { WINDOW } from '../host/follower.js';
import { NEW } from '../state/drafts.js';
import { t } from '../strings.js';
import { button, iconButton } from './controls.js';
import { h, keyed, setText, show } from './dom.js';
import { rowView } from './rows.js';

/** Earlier messages are read when the top is this many pixels away. */
const AHEAD = 400;
const NEAR = 48;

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
  const content = h('div', { class: 'column' }, earlier, welcome, rows, activity);
  const scroller = h('div', { class: 'transcript', tabindex: 0, role: 'region', 'aria-label': t('transcript'), onscroll: scrolled }, content);
  const latest = iconButton('down', t('latest'), follow);
  const announcement = h('p', { class: 'unseen', role: 'status' });
  const node = h('div', { class: 'stage' }, scroller, latest, announcement);
  /** @type {(rows: Row[]) => void} */
  const list = keyed(rows, (row) => `${row.kind}:${row.key}`, (row) => rowView(app, row));

  let sessionId = NEW;
  let following = true;
  let top = 0;
  let size = '';
  const sizeNow = () => `${scroller.clientWidth} ${scroller.clientHeight}`;
  /** @type {{row: HTMLElement, offset: number} | undefined} The first row in sight, while not following. */
  let anchor;
  let wasBusy = false;

  const resized = new ResizeObserver(hold);
  resized.observe(content);
  resized.observe(scroller);
  // What the reader unfolds stays in sight, even if that leaves the end.
  rows.addEventListener('toggle', ({ target }) => {
    if (target instanceof Element && target.contains(document.activeElement)) requestAnimationFrame(() => settle(NEAR));
  }, true);

  function follow() {
    following = true;
    hold();
  }

  /** Notes where the reader has scrolled to. Call it before a render, whose own shifts are not the reader's. */
  function look() {
    // A change of size moves the position too, as when a phone's keyboard goes away.
    if (scroller.scrollTop !== top && !(following && size !== sizeNow())) settle(scroller.scrollTop > top ? NEAR : 2);
  }

  /** @param {number} slack How far from the end still counts as being there. */
  function settle(slack) {
    top = scroller.scrollTop;
    following = scroller.scrollHeight - scroller.clientHeight - top < slack;
    const row = following ? undefined : /** @type {HTMLElement[]} */ ([...rows.children]).find((child) => child.offsetTop + child.offsetHeight > top);
    anchor = row && { row, offset: row.offsetTop };
  }

  function hold() {
    if (following) {
      scroller.scrollTop = scroller.scrollHeight;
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

  function activityOf() {
    const { conversation, follower } = app;
    if (!conversation) return follower && !follower.refusal ? t('loading') : '';
    if (conversation.compacting) return t('compacting');
    if (conversation.questions.length > 0) return t('status.waiting');
    if (conversation.busy) return t('status.running');
    return app.directory.activeBelow(app.id).length > 0 ? t('childrenWork') : '';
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
    /** @param {Message[]} arriving Messages that start a turn, and are not in the log yet. */
    update(arriving) {
      const { conversation } = app;
      if (sessionId !== app.id) {
        // What was written for a new session stays on screen as that session comes to be.
        if (sessionId !== NEW) list([]);
        [sessionId, following, wasBusy] = [app.id, true, false];
      }
      if (following) conversation?.trim(WINDOW);
      const all = [...(conversation?.transcript.rows ?? []), ...(conversation?.draft ? [conversation.draft] : []), ...arriving];
      list(all);
      const first = conversation?.first ?? 1;
      show(earlier, first > 1);
      show(welcome, all.length === 0 && first === 1 && (conversation || !app.follower));
      setText(activityText, activityOf());
      show(activity, activityText.textContent);
      announce();
      hold();
    },
  };
}
