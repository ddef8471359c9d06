/** @import {App} from '../app.js' */
/** @import {Message} from '../types.js' */
/** @import {View} from './dom.js' */
import { api } from '../host/api.js';
import { isComposing } from '../state/keys.js';
import { isPerson, splitNotice } from '../state/message.js';
import { t } from '../strings.js';
import { button, iconButton, oneAtATime } from './controls.js';
import { fill, h, keyed, setAttribute, setText, show } from './dom.js';
import { keptField } from './field.js';
import { gallery } from './gallery.js';
import { troubleView } from './rows.js';

/**
 * The messages that wait: for the next turn in the queue dock, for the next step in the steering area.
 * @param {App} app
 * @param {'queued' | 'steering'} placement
 */
export function dockView(app, placement) {
  const [count, rows] = [h('span', { class: 'count' }), h('ul', { tabindex: 0 })];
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
  const [images, trouble, source, text] = [gallery(app), troubleView(app), h('span', { class: 'tag' }), h('p', { class: 'text', dir: 'auto' })];
  const editor = h('div', { class: 'editor', hidden: true });
  const openEditor = () => editMessage(app, sessionId, message, editor, edit);
  /** @type {HTMLElement} */
  const edit = iconButton('edit', t('edit'), () => openEditor().focus());
  const steer = placement === 'queued' && iconButton('steer', t('steerNow'), () => app.attempt(api.edit(sessionId, message.messageId ?? '', { mode: 'steer' })));
  const remove = iconButton('trash', t('remove'), () => app.attempt(api.remove(sessionId, message.messageId ?? '')));
  const actions = h('div', { class: 'row-actions' }, edit, steer, remove);
  const sending = h('span', { class: 'spinner', role: 'img', 'aria-label': t('sending') });
  const node = h('li', { class: 'message waiting' }, images.node, source, h('div', { class: 'body' }, text, editor, trouble.node), actions, sending);

  return {
    node,
    update(next) {
      [message, sessionId] = [next, app.id];
      if (editor.hidden && app.fields.get(message.messageId ?? '')) openEditor();
      setText(text, (isPerson(message.source) ? message.text : splitNotice(message.text).body).slice(0, 400));
      setText(source, isPerson(message.source) ? '' : t(`source.${message.source}`));
      setAttribute(node, 'data-pending', !message.messageId);
      show(actions, message.messageId);
      show(edit, isPerson(message.source));
      show(sending, !message.messageId);
      images.update(message.images);
      trouble.update(message);
    },
  };
}

/**
 * Opens the editor of a waiting message, and returns its field.
 * @param {App} app
 * @param {string} sessionId
 * @param {Message} message
 * @param {HTMLElement} editor
 * @param {HTMLElement} opener Gets the focus back.
 */
function editMessage(app, sessionId, { messageId: id = '', text }, editor, opener) {
  const close = () => {
    app.fields.clear(id);
    show(editor, false);
    opener.focus();
  };
  const save = oneAtATime(async () => {
    if (await app.attempt(app.fields.spend(id, () => api.edit(sessionId, id, { text: field.value })))) close();
  });
  const field = keptField(app, { sessionId, id }, t('edit'), save);
  field.value ||= text;
  field.addEventListener('keydown', (event) => event.key === 'Escape' && !isComposing(event) && close());
  fill(editor, field, h('div', { class: 'actions' }, button(t('cancel'), close), button(t('save'), save, 'primary')));
  show(editor, true);
  return field;
}
