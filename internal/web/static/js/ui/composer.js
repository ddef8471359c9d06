/** @import {App} from '../app.js' */
/** @import {LocalImage, Mode} from '../types.js' */
import { api } from '../host/api.js';
import { describe, t } from '../strings.js';
import { iconButton } from './controls.js';
import { h, keyed, setAttribute, setText, show } from './dom.js';
import { thumbnail } from './gallery.js';
import { icon } from './icons.js';
import { menuView } from './menu.js';
import { troubleView } from './rows.js';

const STEER_KEYS = /Mac|iPhone|iPad/.test(navigator.userAgent) ? '⌘ Enter' : 'Ctrl+Enter';

/**
 * The composer's elements. What they do is decided in state/composer.js.
 * @param {App} app
 * @param {{chooseModel: () => void, sent: () => void}} on
 */
export function composerView(app, on) {
  const { composer } = app;
  /** @param {() => void} change */
  const act = (change) => {
    const before = app.outbox.of(app.id).length;
    field.focus();
    change();
    if (app.outbox.of(app.id).length > before) on.sent();
    app.render();
  };
  /** @param {FileList | null | undefined} files */
  const attach = (files) => act(() => composer.attach([...(files ?? [])]));

  const field = h('textarea', { id: 'draft', rows: 1, dir: 'auto', enterkeyhint: 'send', 'aria-label': t('message'), 'aria-autocomplete': 'list' });
  field.addEventListener('input', () => {
    composer.type(field.value);
    update();
  });
  field.addEventListener('keydown', (event) => {
    if (['Enter', 'Tab', 'Escape', 'ArrowUp', 'ArrowDown'].includes(event.key)) act(() => composer.press(event) && event.preventDefault());
  });
  field.addEventListener('paste', (/** @type {ClipboardEvent} */ event) => {
    const { files, types = [] } = event.clipboardData ?? {};
    if (!files?.length) return;
    // Copying from a document gives its text with a picture of it; copying a file gives its name, which is not wanted.
    if (!types.includes('text/html')) event.preventDefault();
    attach(files);
  });

  const menu = menuView(composer, field, (command) => act(() => composer.pick(command)));
  const rail = railView(app, (id) => act(() => composer.detach(id)));
  const claim = claimView(app);
  const tools = toolsView(app, { attach, chooseModel: on.chooseModel, submit: (mode) => act(() => composer.submit(mode)) });
  const hint = h('p', { class: 'hint' });
  const node = h('div', { class: 'composer' }, menu.node, h('div', { class: 'box' }, claim.node, rail.node, field, tools.node), hint);
  acceptDrops(attach);

  let shown = '';
  function update() {
    const { text } = composer.draft;
    // The field is written only when the draft changed by other means, which keeps an input method's work intact.
    if (text !== shown && text !== field.value) field.value = text;
    shown = text;
    setAttribute(field, 'placeholder', t(app.busy ? 'placeholder.busy' : 'placeholder'));
    setText(hint, app.busy ? t('hint.busy', { keys: STEER_KEYS }) : t('hint'));
    for (const view of [menu, rail, claim, tools]) view.update();
  }

  return { node, update, focus: () => field.focus() };
}

/**
 * @param {App} app
 * @param {(id: string) => void} detach
 */
function railView(app, detach) {
  const images = h('ul', { class: 'gallery', 'aria-label': t('attached') });
  const warning = h('p', { class: 'trouble' });
  const node = h('div', { class: 'rail' }, images, warning);
  /** @type {(images: LocalImage[]) => void} */
  const list = keyed(images, ({ id }) => id, ({ id, name }) => {
    const view = thumbnail(app);
    return { node: h('li', {}, view.node, iconButton('close', t('detach', { name }), () => detach(id))), update: view.update };
  });
  return {
    node,
    update() {
      const { draft, offer } = app.composer;
      const model = offer?.models.find(({ name }) => name === app.model);
      list(draft.images);
      setText(warning, model?.images === false ? t('modelIsTextOnly', { name: model.name }) : '');
      show(node, draft.images.length);
    },
  };
}

/**
 * Names the command that has claimed the draft or is running, and what may follow it.
 * @param {App} app
 */
function claimView(app) {
  const [usage, purpose, spinner, trouble] = [h('strong', { class: 'mono' }), h('span'), h('span', { class: 'spinner' }), troubleView(app)];
  const node = h('div', { class: 'claim' }, spinner, usage, purpose, trouble.node);
  return {
    node,
    update() {
      const { claim, running } = app.composer;
      show(node, claim ?? running);
      show(spinner, running);
      trouble.update({ rpcId: running?.submission.rpcId, trouble: running?.trouble });
      setText(usage, running?.submission.text.split(/\s/, 1)[0] ?? `/${claim?.name ?? ''} ${claim?.input?.hint ?? ''}`);
      setText(purpose, running ? t('call.running') : claim ? describe(claim) : '');
    },
  };
}

/**
 * @param {App} app
 * @param {{attach: (files: FileList | null) => void, chooseModel: () => void, submit: (mode: Mode) => void}} on
 */
function toolsView(app, on) {
  const picker = h('input', { type: 'file', accept: 'image/*', multiple: true, hidden: true });
  picker.addEventListener('change', () => {
    on.attach(picker.files);
    picker.value = '';
  });
  const [modelName, planText] = [h('span'), h('span')];
  const model = h('button', { type: 'button', class: 'chip model', title: t('chooseModel'), 'aria-haspopup': 'dialog', onclick: on.chooseModel }, modelName, icon('unfold'));
  const plan = h('button', { type: 'button', class: 'chip plan', title: t('plan.leave'), onclick: () => app.run('/plan off') }, icon('plan'), planText, icon('close'));
  const stop = iconButton('stop', t('stop'), () => app.attempt(api.stop(app.id)));
  const steer = iconButton('steer', `${t('steerNow')} (${STEER_KEYS})`, () => on.submit('steer'));
  const send = iconButton('send', t('send'), () => on.submit('queue'));
  const node = h('div', { class: 'tools' }, picker, iconButton('image', t('attach'), () => picker.click()), model, plan, h('span', { class: 'gap' }), stop, steer, send);
  return {
    node,
    update() {
      const { active = false, pending = false } = app.conversation?.plan ?? {};
      setText(modelName, app.model ?? '');
      show(model, app.model);
      setText(planText, t(pending ? (active ? 'plan.ending' : 'plan.starting') : 'plan'));
      show(plan, active || pending);
      show(stop, app.busy || app.directory.activeBelow(app.id).length);
      show(steer, app.busy);
      send.title = send.ariaLabel = t(app.busy ? 'queue' : 'send');
      send.disabled = steer.disabled = app.composer.blank;
    },
  };
}

/**
 * Takes files that are dropped anywhere, which the browser would otherwise open in the page's place.
 * @param {(files: FileList | undefined) => void} attach
 */
function acceptDrops(attach) {
  const veil = document.body.appendChild(h('div', { class: 'veil', hidden: true }, h('p', {}, icon('image'), t('dropHere'))));
  /** @param {DragEvent} event */
  const claim = (event) => {
    const hasFiles = event.dataTransfer?.types.includes('Files');
    if (hasFiles) event.preventDefault();
    return hasFiles;
  };
  addEventListener('dragover', (event) => show(veil, claim(event)));
  addEventListener('dragleave', ({ relatedTarget }) => relatedTarget || show(veil, false));
  addEventListener('drop', (event) => {
    show(veil, false);
    if (claim(event)) attach(event.dataTransfer?.files);
  });
}
