import { App } from '../app.js';
import { place } from '../state/placement.js';
import { t } from '../strings.js';
import { agentsView } from './agents.js';
import { guardMoves } from './clicks.js';
import { composerView } from './composer.js';
import { button } from './controls.js';
import { modelPopup } from './dialogs.js';
import { dockView } from './dock.js';
import { fill, h, setAttribute, setText, show, touch } from './dom.js';
import { goalView } from './goal.js';
import { headerView } from './header.js';
import { inspectorView } from './inspector.js';
import { questionsView } from './questions.js';
import { sidebarView } from './sidebar.js';
import { actingView } from './tenant.js';
import { timersView } from './timers.js';
import { toasts } from './toast.js';
import { transcriptView } from './transcript.js';
import { usageView } from './usage.js';

/** The screens that take the place of the conversation. Each is made when it is opened. */
const SCREENS = { run: inspectorView, agents: agentsView, usage: usageView };

/**
 * All that an account sees, and the App behind it. While it is hidden, none of it is in the document.
 * @param {() => unknown} signOut
 */
export function shellView(signOut) {
  const toast = toasts();
  const app = new App({ render, notify: toast.show, chooseModel });

  const sidebar = sidebarView(app, { close: () => drawer(false), signOut });
  const header = headerView(app, () => drawer(true));
  const transcript = transcriptView(app);
  const [steering, queued] = [dockView(app, 'steering'), dockView(app, 'queued')];
  const [questions, timers, goal] = [questionsView(app), timersView(app), goalView(app)];
  const composer = composerView(app, { chooseModel, sent: transcript.follow });

  const banner = h('p', { class: 'banner', role: 'status' });
  const desk = h('div', { class: 'desk column' }, h('div', { class: 'tray' }, questions.node, steering.node, queued.node, timers.node, goal.node), composer.node);
  const holder = h('div', { class: 'screen', tabindex: -1, hidden: true });
  const main = h('main', {}, actingView(), header.node, banner, holder, transcript.node, desk, button(t('skipToHeader'), header.focus, 'skip'));
  const scrim = h('div', { class: 'scrim', onclick: () => drawer(false) });
  const node = h('div', { class: 'shell', hidden: true }, button(t('skip'), focus, 'skip'), sidebar.node, scrim, main, toast.node);

  /** @type {Element | null} */
  let focused = null;
  let [focusedFor, screenKey] = ['', ''];
  /** @type {{node: HTMLElement, update: () => void} | undefined} */
  let screen;
  guardMoves(desk);
  matchMedia('(max-width: 760px)').addEventListener('change', () => drawer(false));
  addEventListener('focusin', () => (focused = document.activeElement));

  function render() {
    if (!node.isConnected) return;
    if (!screen) transcript.look();
    show(node, app.composer.offer || app.offline);
    switchScreen();
    for (const view of [sidebar, header]) view.update();
    setText(banner, trouble());
    if (screen) screen.update();
    else renderChat();
    placeFocus();
  }

  function renderChat() {
    const places = place(app.conversation?.inbox ?? [], app.outbox.of(app.id));
    steering.update(places.steering);
    queued.update(places.queued);
    for (const view of [questions, timers, goal, composer]) view.update();
    transcript.update(places.transcript);
  }

  function switchScreen() {
    const { screen: name, id, agent } = app.route;
    const key = `${name} ${id} ${agent}`;
    if (key === screenKey) return;
    if (!screen && name !== 'chat') transcript.leave();
    [screenKey, screen] = [key, name === 'chat' ? undefined : SCREENS[name](app)];
    fill(holder, screen?.node);
    show(holder, screen);
    for (const part of [transcript.node, desk]) show(part, !screen);
  }

  function focus() {
    (screen ? holder : composer).focus();
  }

  function trouble() {
    const why = app.conversation?.error;
    if (why) return t('setAside', { why });
    return app.follower?.refusal ?? (app.offline ? t('reconnecting') : '');
  }

  /** The composer, or the screen in its place, gets the focus when it has just been opened, and when what had it has gone. */
  function placeFocus() {
    // On a phone, that would raise the keyboard over what the user came to read.
    if (node.hidden || touch.matches) return;
    const lost = focused && (!focused.isConnected || focused.closest('[hidden]'));
    if (lost || focusedFor !== screenKey) focus();
    focusedFor = screenKey;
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
