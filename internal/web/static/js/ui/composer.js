/** @import {App} from '../app.js' */
/** @import {LocalImage, Mode} from '../types.js' */
import { NEW } from '../state/drafts.js';
import { isImage } from '../state/message.js';
import { describe, t } from '../strings.js';
import { iconButton, oneAtATime } from './controls.js';
import { agentPopup } from './dialogs.js';
import { breaksLine, h, keyed, setAttribute, setText, show } from './dom.js';
import { attachmentView } from './gallery.js';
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
  /** @type {(files: Iterable<File> | null, folders?: string[]) => void} */
  const attach = (files, folders) => act(() => composer.attach([...(files ?? [])], folders));

  const field = h('textarea', { id: 'draft', rows: 1, dir: 'auto', 'aria-label': t('message'), 'aria-autocomplete': 'list' });
  field.addEventListener('input', () => {
    composer.type(field.value);
    update();
  });
  field.addEventListener('keydown', (event) => {
    if (breaksLine(event)) return;
    if (['Enter', 'Tab', 'Escape', 'ArrowUp', 'ArrowDown'].includes(event.key)) act(() => composer.press(event) && event.preventDefault());
  });
  field.addEventListener('paste', (/** @type {ClipboardEvent} */ event) => {
    const files = [...(event.clipboardData?.files ?? [])];
    if (files.length === 0) return;
    // Copying files gives their names as the text, which is not wanted. Any other text is.
    const lines = event.clipboardData?.getData('text/plain').trim().split(/[\r\n]+/) ?? [];
    if (lines.every((line) => files.some(({ name }) => line.split(/[/\\]/).at(-1) === name))) event.preventDefault();
    attach(files);
  });

  const menu = menuView(composer, field, (command) => act(() => composer.pick(command)));
  const rail = railView(app, (id) => act(() => composer.detach(id)));
  const claim = claimView(app);
  const reason = h('p', { role: 'alert' });
  const refusal = h('div', { class: 'refusal' }, icon('alert'), reason, iconButton('close', t('close'), () => act(() => composer.dismissRefusal())));
  const tools = toolsView(app, { attach, chooseModel: on.chooseModel, submit: (mode) => act(() => composer.submit(mode)) });
  const hint = h('p', { class: 'hint' });
  const node = h('div', { class: 'composer' }, menu.node, h('div', { class: 'box' }, refusal, claim.node, rail.node, field, tools.node), hint);
  acceptDrops(node, attach);

  let shown = '';
  function update() {
    const { text } = composer.draft;
    // The field is written only when the draft changed by other means, which keeps an input method's work intact.
    if (text !== shown && text !== field.value) field.value = text;
    shown = text;
    setText(reason, composer.draft.refusal ?? '');
    show(refusal, composer.draft.refusal);
    setAttribute(field, 'placeholder', t(app.review ? 'placeholder.review' : app.busy ? 'placeholder.busy' : 'placeholder'));
    setText(hint, app.busy && !app.review ? t('hint.busy', { keys: STEER_KEYS }) : t('hint'));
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
  const list = keyed(images, ({ id }) => id, (item) => {
    const { id, name } = item;
    const view = attachmentView(app, item);
    return { node: h('li', {}, view.node, iconButton('close', t('detach', { name }), () => detach(id))), update: view.update };
  });
  return {
    node,
    update() {
      const { draft, offer } = app.composer;
      const model = offer?.models.find(({ name }) => name === app.model);
      list(draft.images);
      setText(warning, model?.images === false && draft.images.some(({ type }) => isImage(type)) ? t('modelIsTextOnly', { name: model.name }) : '');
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
  const picker = h('input', { type: 'file', multiple: true, hidden: true });
  picker.addEventListener('change', () => {
    on.attach(picker.files);
    picker.value = '';
  });
  const [agentName, modelName, planText] = [h('span'), h('span'), h('span')];
  // While the host is away, the agents that it last listed will do.
  const chooseAgent = oneAtATime(async () => agentPopup(await app.readAgents().catch(() => app.composer.offer?.agents ?? []), app.composer.agent, (name) => app.startWith(name)));
  const agent = h('button', { type: 'button', class: 'chip persona', title: t('chooseAgent'), 'aria-haspopup': 'dialog', onclick: chooseAgent }, icon('agent'), agentName, icon('unfold'));
  const model = h('button', { type: 'button', class: 'chip model', title: t('chooseModel'), 'aria-haspopup': 'dialog', onclick: on.chooseModel }, modelName, icon('unfold'));
  const plan = h('button', { type: 'button', class: 'chip plan', title: t('plan.leave'), onclick: () => app.run('/plan off') }, icon('plan'), planText, icon('close'));
  const stop = iconButton('stop', t('stop'), () => app.stop());
  const steer = iconButton('steer', `${t('steerNow')} (${STEER_KEYS})`, () => on.submit('steer'));
  const send = iconButton('send', t('send'), () => on.submit('queue'));
  const node = h('div', { class: 'tools' }, picker, iconButton('plus', t('attach'), () => picker.click()), agent, model, plan, h('span', { class: 'gap' }), stop, steer, send);
  return {
    node,
    update() {
      const { active = false, pending = false } = app.conversation?.plan ?? {};
      setText(agentName, app.composer.agent || t('noAgent'));
      setAttribute(agent, 'data-chosen', Boolean(app.composer.agent));
      show(agent, app.id === NEW && (app.composer.agent || app.composer.offer?.agents.length));
      setText(modelName, app.model ?? '');
      show(model, app.model);
      setText(planText, t(pending ? (active ? 'plan.ending' : 'plan.starting') : 'plan'));
      show(plan, active || pending);
      show(stop, app.busy || app.directory.activeBelow(app.id).length);
      show(steer, app.busy);
      send.title = send.ariaLabel = t(app.review ? 'requestChanges' : app.busy ? 'queue' : 'send');
      send.disabled = steer.disabled = app.composer.blank;
    },
  };
}

/**
 * Takes files that are dropped anywhere, which the browser would otherwise open in the page's place.
 * @param {HTMLElement} composer
 * @param {(files: File[], folders: string[]) => void} attach
 */
function acceptDrops(composer, attach) {
  const veil = composer.appendChild(h('div', { class: 'veil', hidden: true }, h('p', {}, icon('file'), t('dropHere'))));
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
    if (!claim(event) || !composer.checkVisibility()) return;
    const items = [...(event.dataTransfer?.items ?? [])].map((item) => ({ file: item.getAsFile(), entry: item.webkitGetAsEntry() }));
    attach(items.flatMap(({ file, entry }) => (file && !entry?.isDirectory ? file : [])), items.flatMap(({ entry }) => (entry?.isDirectory ? entry.name : [])));
  });
}
