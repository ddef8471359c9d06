/** @import {App} from '../app.js' */
/** @import {LocalImage, Ref} from '../types.js' */
import { api } from '../host/api.js';
import { isImage } from '../state/message.js';
import { t } from '../strings.js';
import { lightbox } from './dialogs.js';
import { h, keyed, setAttribute, show } from './dom.js';
import { icon } from './icons.js';

/**
 * An image that opens the lightbox. The host's are read by their URL, so that the
 * browser reads each once for dock and transcript. When the host's takes over from a
 * local one, the browser keeps showing the old until the new has come.
 * @param {App} app
 * @param {string} [sessionId]
 */
function thumbnail(app, sessionId) {
  const image = h('img', { loading: 'lazy', onerror: () => fail(true), onload: () => fail(false) });
  const name = h('span');
  const placeholder = h('span', { class: 'placeholder', hidden: true }, icon('image'), name);
  const node = h('button', { type: 'button', class: 'thumbnail', onclick: () => (image.hidden ? retry() : open()) }, image, placeholder);
  let current = '';

  /** @param {boolean} failed */
  function fail(failed) {
    show(image, !failed);
    show(placeholder, failed);
    node.title = failed ? t('imageFailed', { name: image.alt }) : image.alt;
    setAttribute(node, 'aria-label', node.title);
  }

  function retry() {
    if (!image.src) return;
    fail(false);
    image.setAttribute('src', image.src);
  }

  function open() {
    const images = [...(node.closest('.gallery')?.querySelectorAll('img') ?? [])].filter(({ hidden }) => !hidden);
    lightbox(images.map(({ src, alt }) => ({ src, alt })), images.indexOf(image));
  }

  /** @param {Ref | LocalImage} item */
  function update(item) {
    const id = 'id' in item ? item.id : item.attachmentId;
    if (id === current) return;
    current = id;
    image.alt = name.textContent = item.name || t('image');
    fail(false);
    if ('id' in item) app.shelf.preview(id).then((url) => current === id && (image.src = url), () => fail(true));
    else image.src = api.imageUrl(sessionId ?? app.id, id);
  }

  return { node, update };
}

/**
 * A file that is no image, as a link that saves it.
 * @param {App} app
 * @param {string} [sessionId]
 */
function fileLink(app, sessionId) {
  const name = h('span');
  const node = h('a', { class: 'thumbnail', download: '' }, h('span', { class: 'placeholder' }, icon('file'), name));
  return {
    node,
    /** @param {Ref | LocalImage} item */
    update(item) {
      node.title = name.textContent = item.name || t('file');
      if ('attachmentId' in item) node.href = api.imageUrl(sessionId ?? app.id, item.attachmentId);
    },
  };
}

/** @param {Ref | LocalImage} item */
const isFile = (item) => ('id' in item ? !isImage(item.type) : 'derived' in item);

/**
 * @param {App} app
 * @param {Ref | LocalImage} item
 * @param {string} [sessionId]
 */
export const attachmentView = (app, item, sessionId) => (isFile(item) ? fileLink : thumbnail)(app, sessionId);

/**
 * @param {App} app
 * @param {string} [sessionId] The session that cites the attachments, if it is not the open one.
 */
export function gallery(app, sessionId) {
  const node = h('div', { class: 'gallery' });
  /** @type {(images: (Ref | LocalImage)[]) => void} */
  const list = keyed(node, (item, index) => `${index} ${isFile(item)}`, (item) => attachmentView(app, item, sessionId));
  return {
    node,
    /** @param {(Ref | LocalImage)[]} images */
    update(images) {
      list(images);
      show(node, images.length);
    },
  };
}
