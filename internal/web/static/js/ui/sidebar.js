/** @import {App} from '../app.js' */
/** @import {Session, Submission} from '../types.js' */
/** @import {View} from './dom.js' */
import { formatDate } from '../format.js';
import { hasFailed } from '../state/directory.js';
import { NEW } from '../state/drafts.js';
import { USAGE_LINK, linkTo, linkToAgent } from '../state/route.js';
import { t } from '../strings.js';
import { button, iconButton } from './controls.js';
import { confirm } from './dialogs.js';
import { arrowKeys, h, keyed, setAttribute, setText, show, touch } from './dom.js';
import { filtersView } from './filters.js';
import { icon } from './icons.js';
import { accountView } from './tenant.js';
import { switchTheme } from './theme.js';

/**
 * The list of sessions, each with its tree of children.
 * @param {App} app
 * @param {{close: () => void, signOut: () => unknown}} on close puts it away on a narrow screen.
 */
export function sidebarView(app, { close, signOut }) {
  const [tree, unborn] = [treeView(app), unbornView(app)];
  const filters = filtersView(app);
  const screens = { agents: h('a', { href: linkToAgent() }, icon('agent'), t('agents')), usage: h('a', { href: USAGE_LINK }, icon('chart'), t('usage')) };
  const empty = h('p', { class: 'empty' });
  const more = button(t('moreSessions'), showMore, 'more');
  const scroller = h('div', { class: 'sessions', onpointerleave: () => app.render() }, unborn.node, tree.node, empty, more);
  const node = h('nav', { class: 'sidebar', 'aria-label': t('sessions') },
    h('div', { class: 'brand' }, h('img', { src: 'static/icon.svg', alt: '' }), h('strong', {}, 'Troupe'), iconButton('close', t('close'), close)),
    h('a', { class: 'button new', href: linkTo(NEW) }, icon('plus'), t('newSession')),
    filters.node, scroller, h('div', { class: 'screens' }, screens.agents, screens.usage),
    h('div', { class: 'foot' }, iconButton('theme', t('theme'), switchTheme), accountView(app), iconButton('leave', t('signOut'), askToSignOut)));
  node.addEventListener('click', ({ target }) => target instanceof Element && target.closest('a') && close());
  node.addEventListener('keydown', ({ key }) => key === 'Escape' && close());
  arrowKeys(node, 'a');
  new IntersectionObserver((entries) => entries.some(({ isIntersecting }) => isIntersecting) && showMore(), { root: scroller }).observe(more);

  function askToSignOut() {
    confirm(t('signOut'), t('signOut.warning'), t('signOut'), signOut);
  }

  async function showMore() {
    if (more.disabled) return;
    more.disabled = true;
    await app.attempt(app.directory.showMore());
    more.disabled = false;
  }

  function showOpen() {
    const link = scroller.querySelector('[aria-current]');
    link?.scrollIntoView({ block: 'nearest' });
    return Boolean(link);
  }

  let [shown, scrolledTo] = ['', ''];
  /** @type {string[]} */
  let order = [];
  return {
    node,
    showOpen,
    update() {
      const { directory, id } = app;
      const founding = app.outbox.founding.length;
      const pointedAt = !touch.matches && scroller.matches(':hover');
      const state = `${directory.version} ${id} ${pointedAt} ${founding} ${new Date().toDateString()}`;
      unborn.update();
      filters.update();
      for (const [name, link] of Object.entries(screens)) setAttribute(link, 'aria-current', name === app.route.screen && 'page');
      if (shown === state) return;
      shown = state;
      const roots = directory.roots(id);
      // Rows don't trade places under the pointer. Those that are new go to the end meanwhile.
      const ranks = new Map(pointedAt ? order.map((other, rank) => [other, rank]) : []);
      order = roots.sort((a, b) => (ranks.get(a.id) ?? ranks.size) - (ranks.get(b.id) ?? ranks.size)).map((session) => session.id);
      tree.update(roots);
      if (scrolledTo !== id && directory.loaded && showOpen()) scrolledTo = id;
      setText(empty, t(directory.filtered ? 'noMatches' : 'noSessions'));
      show(empty, directory.loaded && roots.length + founding === 0);
      show(more, directory.more);
    },
  };
}

/**
 * The sessions that have a first message, but that the host has yet to create.
 * @param {App} app
 */
function unbornView(app) {
  const node = h('ul');
  /** @type {(submissions: Submission[]) => void} */
  const list = keyed(node, ({ sessionId }) => sessionId, ({ sessionId, text }) => {
    const link = h('a', { href: linkTo(sessionId) }, h('span', { class: 'title', dir: 'auto' }, text.slice(0, 80) || t('image')), h('span', { class: 'spinner', role: 'img', 'aria-label': t('sending') }));
    return { node: h('li', { class: 'session' }, link), update: () => setAttribute(link, 'aria-current', sessionId === app.id && 'page') };
  });
  return { node, update: () => list(app.outbox.founding.map((submission) => ({ ...submission }))) };
}

/**
 * @param {App} app
 * @returns {View<Session[]>}
 */
function treeView(app) {
  const node = h('ul');
  /** @type {(rows: {session: Session}[]) => void} */
  const list = keyed(node, ({ session }) => session.id, ({ session }) => sessionView(app, session));
  // A row depends on more than its session, so each gets a new item and is updated.
  return { node, update: (sessions) => list(sessions.map((session) => ({ session }))) };
}

/**
 * @param {App} app
 * @param {Session} session
 * @returns {View<{session: Session}>}
 */
function sessionView(app, { id, parentId }) {
  const { directory } = app;
  const [title, status] = [h('span', { class: 'title', dir: 'auto' }), h('span', { class: 'status', role: 'img' })];
  const time = h('time');
  const link = h('a', { href: linkTo(id) }, title, status, !parentId && time);
  const line = h('div', { class: 'session' }, link);
  const node = h('li', { 'data-id': id }, line);
  /** @type {{toggle: HTMLElement, tree: View<Session[]>} | undefined} Most sessions never have children. */
  let family;
  return {
    node,
    update({ session }) {
      const activity = directory.statusOf(session);
      const state = session.error ? 'error' : activity === 'idle' && hasFailed(session) ? 'failed' : activity;
      setText(title, session.title || t('untitled'));
      setAttribute(time, 'datetime', session.updatedAt);
      setText(time, formatDate(session.updatedAt));
      setAttribute(link, 'aria-current', id === app.id && 'page');
      setAttribute(status, 'data-status', state);
      for (const name of ['title', 'aria-label']) setAttribute(status, name, t(`status.${state}`));
      if (!family && !session.children) return;

      family ??= { toggle: line.appendChild(iconButton('next', t('children'), () => app.attempt(directory.toggle(id)))), tree: treeView(app) };
      const open = directory.expanded.has(id);
      if (!family.tree.node.parentNode) node.append(family.tree.node);
      show(family.toggle, session.children);
      setAttribute(family.toggle, 'aria-expanded', String(open));
      family.tree.update(open ? directory.childrenOf(id) : []);
    },
  };
}
