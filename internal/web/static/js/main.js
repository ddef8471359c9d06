import { App } from './app.js';
import { place } from './state/placement.js';
import { language, t } from './strings.js';
import { composerView } from './ui/composer.js';
import { button } from './ui/controls.js';
import { modelPopup } from './ui/dialogs.js';
import { dockView } from './ui/dock.js';
import { h, setAttribute, setText, show } from './ui/dom.js';
import { goalView } from './ui/goal.js';
import { headerView } from './ui/header.js';
import { questionsView } from './ui/questions.js';
import { sidebarView } from './ui/sidebar.js';
import { signInView } from './ui/signin.js';
import { toasts } from './ui/toast.js';
import { transcriptView } from './ui/transcript.js';

const toast = toasts();
const app = new App({ render, notify: toast.show, chooseModel });

const signIn = signInView();
const sidebar = sidebarView(app, () => drawer(false));
const header = headerView(app, () => drawer(true));
const transcript = transcriptView(app);
const [steering, queued] = [dockView(app, 'steering'), dockView(app, 'queued')];
const [questions, goal] = [questionsView(app), goalView(app)];
const composer = composerView(app, { chooseModel, sent: transcript.follow });

const banner = h('p', { class: 'banner', role: 'status' });
const tray = h('div', { class: 'tray' }, questions.node, steering.node, queued.node, goal.node);
const main = h('main', {}, header.node, banner, transcript.node, h('div', { class: 'desk column' }, toast.node, tray, composer.node));
const scrim = h('div', { class: 'scrim', onclick: () => drawer(false) });
const shell = h('div', { class: 'shell', hidden: true }, button(t('skip'), composer.focus, 'skip'), sidebar.node, scrim, main);

const touch = matchMedia('(pointer: coarse)');
/** @type {Element | null} */
let focused = null;
let focusedFor = '';

function render() {
  transcript.look();
  signIn.update(app.signedOut);
  show(shell, !app.signedOut && (app.composer.offer || app.offline));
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
  if (shell.hidden || touch.matches) return;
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
  setAttribute(shell, 'data-drawer', open);
  (open ? sidebar : header).node.querySelector('button')?.focus();
}

document.documentElement.lang = language;
document.body.append(shell, signIn.node);
matchMedia('(max-width: 760px)').addEventListener('change', () => drawer(false));
addEventListener('focusin', () => (focused = document.activeElement));
addEventListener('hashchange', signIn.useLink);
await signIn.useLink();
app.start();
