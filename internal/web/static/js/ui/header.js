/** @import {App} from '../app.js' */
import { linkTo } from '../app.js';
import { api } from '../host/api.js';
import { isLocal } from '../state/drafts.js';
import { formatCount, t } from '../strings.js';
import { iconButton } from './controls.js';
import { askTitle, confirm } from './dialogs.js';
import { h, setAttribute, setText, show } from './dom.js';

/**
 * The open session's name, its usage, and what can be done to it as a whole.
 * @param {App} app
 * @param {() => void} openSidebar
 */
export function headerView(app, openSidebar) {
  const [parent, title, usage] = [h('a', { class: 'parent', dir: 'auto' }), h('h1', { dir: 'auto' }), h('span', { class: 'usage' })];
  const actions = h('div', { class: 'row-actions' }, iconButton('edit', t('rename'), rename), iconButton('fork', t('fork'), () => app.fork()), iconButton('trash', t('delete'), remove));
  const node = h('header', {}, iconButton('menu', t('sessions'), openSidebar), h('div', { class: 'titles' }, parent, title), usage, actions);

  function rename() {
    const { id, session } = app;
    askTitle(session?.title ?? '', (text) => api.rename(id, text));
  }

  function remove() {
    const { session } = app;
    if (session) confirm(t('delete'), t('delete.warning', { title: session.title || t('untitled') }), t('delete.confirm'), () => app.delete(session));
  }

  function showUsage() {
    const { inputTokens = 0, outputTokens = 0, cachedTokens = 0 } = app.conversation?.usage ?? {};
    show(usage, inputTokens + outputTokens);
    setText(usage, t('tokens', { count: formatCount(inputTokens + outputTokens) }));
    setAttribute(usage, 'title', t('tokens.detail', { input: inputTokens, cached: cachedTokens, output: outputTokens }));
  }

  return {
    node,
    focus: () => actions.querySelector('button')?.focus(),
    update() {
      const { session, id } = app;
      const name = isLocal(id) || session ? app.titleOf(id) : t('loading');
      const above = session?.parentId && app.directory.get(session.parentId);
      setText(title, name);
      const tab = `${app.questions.length > 0 ? '● ' : ''}${name} · Troupe`;
      if (document.title !== tab) document.title = tab;
      show(parent, above);
      if (above) {
        setText(parent, above.title || t('untitled'));
        setAttribute(parent, 'href', linkTo(above.id));
      }
      show(actions, session);
      showUsage();
    },
  };
}
