/** @import {App} from '../app.js' */
/** @import {Session} from '../types.js' */
/** @import {View} from './dom.js' */
import { linkTo } from '../app.js';
import { NEW } from '../state/drafts.js';
import { formatDate, t } from '../strings.js';
import { button, iconButton } from './controls.js';
import { confirm } from './dialogs.js';
import { arrowKeys, h, keyed, setAttribute, setText, show } from './dom.js';
import { icon } from './icons.js';

/**
 * The list of sessions, each with its tree of children.
 * @param {App} app
 * @param {() => void} close Puts it away on a narrow screen.
 */
export function sidebarView(app, close) {
  const tree = treeView(app);
  const empty = h('p', { class: 'empty' }, t('noSessions'));
  const more = button(t('moreSessions'), showMore, 'more');
  const scroller = h('div', { class: 'sessions' }, tree.node, empty, more);
  const node = h('nav', { class: 'sidebar', 'aria-label': t('sessions') },
    h('div', { class: 'brand' }, h('img', { src: 'static/icon.svg', alt: '' }), h('strong', {}, 'Troupe'), iconButton('close', t('close'), close)),
    h('a', { class: 'button new', href: linkTo(NEW) }, icon('plus'), t('newSession')),
    scroller,
    h('div', { class: 'foot' }, iconButton('theme', t('theme'), themeSwitch(app)), iconButton('leave', t('signOut'), signOut)));
  node.addEventListener('click', ({ target }) => target instanceof Element && target.closest('a') && close());
  node.addEventListener('keydown', ({ key }) => key === 'Escape' && close());
  arrowKeys(node, 'a');
  new IntersectionObserver((entries) => entries.some(({ isIntersecting }) => isIntersecting) && showMore(), { root: scroller }).observe(more);

  function signOut() {
    confirm(t('signOut'), t('signOut.warning'), t('signOut'), () => app.signOut());
  }

  async function showMore() {
    if (more.disabled) return;
    more.disabled = true;
    await app.attempt(app.directory.showMore());
    more.disabled = false;
  }

  let shown = '';
  return {
    node,
    update() {
      const { directory, id } = app;
      if (shown === (shown = `${directory.version} ${id}`)) return;
      const roots = directory.roots(id);
      tree.update(roots);
      show(empty, directory.loaded && roots.length === 0);
      show(more, directory.more);
    },
  };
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
function sessionView(app, { id, parentId, createdAt }) {
  const { directory } = app;
  const [title, status] = [h('span', { class: 'title', dir: 'auto' }), h('span', { class: 'status', role: 'img' })];
  const link = h('a', { href: linkTo(id) }, title, status, !parentId && h('time', { datetime: createdAt }, formatDate(createdAt)));
  const line = h('div', { class: 'session' }, link);
  const node = h('li', { 'data-id': id }, line);
  /** @type {{toggle: HTMLElement, tree: View<Session[]>} | undefined} Most sessions never have children. */
  let family;
  return {
    node,
    update({ session }) {
      const state = session.error ? 'error' : directory.statusOf(session);
      setText(title, session.title || t('untitled'));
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

/**
 * Applies the theme that was chosen, and returns the way to switch. Switching back follows the system again.
 * @param {App} app
 */
function themeSwitch({ shelf }) {
  const root = document.documentElement;
  root.style.colorScheme = shelf.read('theme') ?? '';
  return () => {
    const other = matchMedia('(prefers-color-scheme: dark)').matches ? 'light' : 'dark';
    root.style.colorScheme = root.style.colorScheme === other ? '' : other;
    shelf.write('theme', root.style.colorScheme);
  };
}
