/** @import {App} from '../app.js' */
/** @import {Message} from '../types.js' */
/** @import {View} from './dom.js' */
import { api } from '../host/api.js';
import { isComposing, modeOf } from '../state/keys.js';
import { isPerson } from '../state/message.js';
import { t } from '../strings.js';
import { button, iconButton } from './controls.js';
import { h, keyed, setAttribute, setText, show } from './dom.js';
import { gallery } from './gallery.js';
import { troubleView } from './rows.js';

/**
 * The messages that wait: for the next turn in the queue dock, for the next step in the steering area.
 * @param {App} app
 * @param {'queued' | 'steering'} placement
 */
export function dockView(app, placement) {
  const [count, rows] = [h('span', { class: 'count' }), h('ul')];
  const heading = h('h2', {}, t(placement), count, h('small', {}, t(`${placement}.hint`)));
  const node = h('section', { class: `dock ${placement}`, 'aria-label': t(placement) }, heading, rows);
  /** @type {(messages: Message[]) => void} */
  const list = keyed(rows, ({ key }) => key, () => waitingView(app, placement));
  return {
    node,
    /** @param {Message[]} messages */
    update(messages) {
      list(messages);
      setText(count, String(messages.length));
      show(node, messages.length);
    },
  };
}

/**
 * @param {App} app
 * @param {'queued' | 'steering'} placement
 * @returns {View<Message>}
 */
function waitingView(app, placement) {
  /** @type {Message} */
  let message;
  let sessionId = app.id;
  /** @param {Parameters<typeof api.edit>[2]} change */
  const change = (change) => app.attempt(api.edit(sessionId, message.messageId ?? '', change));

  const [images, trouble, source, text] = [gallery(app), troubleView(app), h('span', { class: 'tag' }), h('p', { class: 'text', dir: 'auto' })];
  const edit = iconButton('edit', t('edit'), () => editor.open(message.text));
  const editor = editorView((edited) => change({ text: edited }), edit);
  const steer = placement === 'queued' && iconButton('steer', t('steerNow'), () => change({ mode: 'steer' }));
  const remove = iconButton('trash', t('remove'), () => app.attempt(api.remove(sessionId, message.messageId ?? '')));
  const actions = h('div', { class: 'row-actions' }, edit, steer, remove);
  const sending = h('span', { class: 'spinner', role: 'img', 'aria-label': t('sending') });
  const node = h('li', { class: 'message waiting' }, images.node, source, h('div', { class: 'body' }, text, editor.node, trouble.node), actions, sending);

  return {
    node,
    update(next) {
      [message, sessionId] = [next, app.id];
      setText(text, message.text.slice(0, 400));
      setText(source, isPerson(message.source) ? '' : t(`source.${message.source}`));
      setAttribute(node, 'data-pending', !message.messageId);
      show(actions, message.messageId);
      show(edit, isPerson(message.source));
      show(sending, !message.messageId);
      images.update(message.images);
      trouble.update(message);
    },
    removed() {
      const unsaved = editor.unsaved();
      if (!unsaved || unsaved === message.text) return;
      app.drafts.restore(sessionId, { text: unsaved, images: [] });
      app.notify(t('editTooLate'));
      app.renderSoon();
    },
  };
}

/**
 * @param {(text: string) => Promise<boolean>} save
 * @param {HTMLElement} opener Gets the focus back.
 */
function editorView(save, opener) {
  const field = h('textarea', { class: 'field', rows: 2, 'aria-label': t('edit'), onkeydown: pressed });
  const node = h('div', { class: 'editor', hidden: true }, field, h('div', { class: 'actions' }, button(t('cancel'), close), button(t('save'), submit, 'primary')));

  function close() {
    show(node, false);
    opener.focus();
  }

  async function submit() {
    if (await save(field.value)) close();
  }

  /** @param {KeyboardEvent} event */
  function pressed(event) {
    if (event.key === 'Escape' && !isComposing(event)) close();
    if (!modeOf(event)) return;
    event.preventDefault();
    void submit();
  }

  return {
    node,
    unsaved: () => (node.hidden ? '' : field.value),
    /** @param {string} text */
    open(text) {
      field.value = text;
      show(node, true);
      field.focus();
    },
  };
}
