/** @import {App} from '../app.js' */
import { formatCost, formatCount } from '../format.js';
import { api } from '../host/api.js';
import { auth } from '../host/request.js';
import { isLocal } from '../state/drafts.js';
import { linkTo, linkToAgent, linkToRun } from '../state/route.js';
import { NO_USAGE, tokensOf } from '../state/usage.js';
import { t } from '../strings.js';
import { iconButton } from './controls.js';
import { askTitle, confirm } from './dialogs.js';
import { h, setAttribute, setText, show } from './dom.js';
import { askTimer } from './timers.js';

/**
 * The name of the screen or of the open session, with that session's agent, user and usage, and what can be done to it as a whole.
 * @param {App} app
 * @param {() => void} openSidebar
 */
export function headerView(app, openSidebar) {
  const [parent, title] = [h('a', { class: 'parent', dir: 'auto' }), h('h1', { dir: 'auto' })];
  const [agent, user, usage] = [h('a', { class: 'version', title: t('agent') }), h('span', { class: 'user', title: t('user'), dir: 'auto' }), h('span', { class: 'usage' })];
  const inspect = iconButton('timeline', t('inspector'), () => (location.hash = linkToRun(app.id)));
  const converse = iconButton('chat', t('inspector.leave'), () => (location.hash = linkTo(app.id)));
  const [renaming, timer] = [iconButton('edit', t('rename'), rename), iconButton('clock', t('timer.set'), () => askTimer(app.id))];
  const actions = h('div', { class: 'row-actions' }, renaming, timer, iconButton('fork', t('fork'), () => app.fork()), iconButton('trash', t('delete'), remove), inspect, converse);
  const node = h('header', {}, iconButton('menu', t('sessions'), openSidebar), h('div', { class: 'titles' }, title, h('p', { class: 'facts' }, parent, agent, user, usage)), actions);

  function rename() {
    const { id, session } = app;
    askTitle(session?.title ?? '', (text) => api.rename(id, text));
  }

  function remove() {
    const { session } = app;
    if (session) confirm(t('delete'), t('delete.warning', { title: session.title || t('untitled') }), t('delete.confirm'), () => app.delete(session));
  }

  function showUsage() {
    const used = app.conversation?.usage ?? NO_USAGE;
    show(usage, tokensOf(used));
    setText(usage, t('tokens', { count: formatCount(tokensOf(used)) }) + (used.costUsd ? ` · ${formatCost(used.costUsd)}` : ''));
    setAttribute(usage, 'title', t('tokens.detail', { input: used.inputTokens, cached: used.cachedTokens, output: used.outputTokens }));
  }

  function showParent() {
    const above = app.directory.get(app.session?.parentId ?? '');
    const [text, link] = above ? [above.title || t('untitled'), linkTo(above.id)] : app.route.agent ? [t('agents'), linkToAgent()] : ['', undefined];
    setText(parent, text);
    setAttribute(parent, 'href', link);
    show(parent, link);
  }

  function showOwners() {
    const { name = '', version = 0 } = app.session?.agent ?? {};
    // An agent that was defined for this session alone has no version, and no screen.
    setText(agent, version ? `${name} v${version}` : name);
    setAttribute(agent, 'href', version > 0 && linkToAgent(name, version));
    show(agent, name);
    setText(user, app.session?.user ?? '');
    show(user, app.session?.user);
  }

  function nameOf() {
    const { route, id, session } = app;
    if (route.screen === 'agents' || route.screen === 'usage') return route.agent ?? t(route.screen);
    return isLocal(id) || session ? app.titleOf(id) : t('loading');
  }

  return {
    node,
    focus: () => renaming.focus(),
    update() {
      const name = nameOf();
      const tab = `${app.questions.length > 0 ? '● ' : ''}${[name, auth.tenant, 'Troupe'].filter(Boolean).join(' · ')}`;
      if (document.title !== tab) document.title = tab;
      setText(title, name);
      show(actions, app.session);
      for (const control of [inspect, timer]) show(control, app.route.screen === 'chat');
      show(converse, app.route.screen === 'run');
      showParent();
      showOwners();
      showUsage();
    },
  };
}
