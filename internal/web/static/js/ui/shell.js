import { App } from '../app.js';
import { place } from '../state/placement.js';
import { t } from '../strings.js';
import { guardMoves } from './clicks.js';
import { composerView } from './composer.js';
import { button } from './controls.js';
import { modelPopup } from './dialogs.js';
import { dockView } from './dock.js';
import { h, setAttribute, setText, show, touch } from './dom.js';
import { goalView } from './goal.js';
import { headerView } from './header.js';
import { questionsView } from './questions.js';
import { sidebarView } from './sidebar.js';
import { toasts } from './toast.js';
import { transcriptView } from './transcript.js';

/**
 * All that an account sees, and the App behind it. While it is hidden, none of it is in the document.
 * @param {string} account
 * @param {() => unknown} signOut
 */
export function shellView(account, signOut) {
  const toast = toasts();
  const app = new App(account, { render, notify: toast.show, chooseModel });

  const sidebar = sidebarView(app, { close: () => drawer(false), signOut });
  const header = headerView(app, () => drawer(true));
  const transcript = transcriptView(app);
  const [steering, queued] = [dockView(app, 'steering'), dockView(app, 'queued')];
  const [questions, goal] = [questionsView(app), goalView(app)];
  const composer = composerView(app, { chooseModel, sent: transcript.follow });

  const banner = h('p', { class: 'banner', role: 'status' });
  const desk = h('div', { class: 'desk column' }, h('div', { class: 'tray' }, questions.node, steering.node, queued.node, goal.node), composer.node);
  const main = h('main', {}, header.node, banner, transcript.node, desk, button(t('skipToHeader'), header.focus, 'skip'));
  const scrim = h('div', { class: 'scrim', onclick: () => drawer(false) });
  const node = h('div', { class: 'shell', hidden: true }, button(t('skip'), composer.focus, 'skip'), sidebar.node, scrim, main, toast.node);

  /** @type {Element | null} */
  let focused = null;
  let focusedFor = '';
  guardMoves(desk);
  matchMedia('(max-width: 760px)').addEventListener('change', () => drawer(false));
  addEventListener('focusin', () => (focused = document.activeElement));

  function render() {
    if (!node.isConnected) return;
    transcript.look();
    show(node, app.composer.offer || app.offline);
    const places = place(app.conversation?.inbox ?? [], app.outbox.of(app.id));
    steering.update(places.steering);
    queued.update(places.queued);
    for (const view of [sidebar, header, questions, goal, composer]) view.update();
    setText(banner, trouble());
    transcript.update(places.transcript);
    placeFocus();
  }

  function trouble() {
    const why = app.conversation?.error;
    if (why) return t('setAside', { why });
    return app.follower?.refusal ?? (app.offline ? t('reconnecting') : '');
  }

  /** The composer gets the focus in a session that was just opened, and when what had it has gone. */
  function placeFocus() {
    // On a phone, that would raise the keyboard over what the user came to read.
    if (node.hidden || touch.matches) return;
    const lost = focused && (!focused.isConnected || focused.closest('[hidden]'));
    if (lost || focusedFor !== app.id) composer.focus();
    focusedFor = app.id;
  }

  function chooseModel() {
    modelPopup(app.composer.offer?.models ?? [], app.model, (name) => app.switchModel(name));
  }

  /**
   * On a narrow screen the list of sessions covers the conversation.
   * @param {boolean} open
   */
  function drawer(open) {
    if (main.inert === open) return;
    main.inert = open;
    setAttribute(node, 'data-drawer', open);
    (open ? sidebar : header).node.querySelector('button')?.focus();
    if (open) sidebar.showOpen();
  }

  return {
    app,
    show() {
      if (!node.isConnected) document.body.prepend(node);
      app.render();
    },
    hide() {
      node.remove();
      toast.node.replaceChildren();
      document.title = 'Troupe';
    },
  };
}
