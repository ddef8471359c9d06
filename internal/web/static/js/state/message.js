/** @import {Block, InboxItem, Message, Ref, Source} from '../types.js' */

/**
 * @param {Block[]} content
 * @param {Block['type']} [type]
 */
export function textOf(content, type = 'text') {
  return content.filter((block) => block.type === type).map((block) => block.text ?? '').join('\n');
}

/**
 * @param {Block[]} content
 * @returns {Ref[]}
 */
export function imagesOf(content) {
  return content.flatMap((block) => block.attachment ?? []);
}

/**
 * Reports whether a file of this type goes as an image. The host finds by its bytes what any other is, and reads an SVG as text.
 * @param {string} mediaType
 */
export function isImage(mediaType) {
  return /^image\/(?!svg)/.test(mediaType);
}

/** @param {Source} source */
export function isPerson(source) {
  return source === 'user' || source === 'command';
}

/**
 * @param {Omit<InboxItem, 'placement'>} item An inbox item, or the data of a user/message event.
 * @returns {Message}
 */
export function messageOf({ messageId, rpcId, source, sender, content }) {
  return { kind: 'message', key: rpcId ?? messageId, messageId, rpcId, source, sender, text: textOf(content), images: imagesOf(content) };
}

/**
 * Takes off the first line of a child's notice or report, which names the child by its id for the model.
 * @param {string} text
 * @returns {{body: string, label?: string, ending?: string}}
 */
export function splitNotice(text) {
  const match = /^Subagent \S+ \("((?:[^"\\]|\\.)*)"\) [^\n(]*(?:\(([\w-]+)\))?:\n\n/.exec(text);
  return match ? { body: text.slice(match[0].length), label: match[1].replace(/\\(["\\])/g, '$1'), ending: match[2] } : { body: text };
}

/** Returns a random id. crypto.randomUUID is missing on plain HTTP. */
export function newId() {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, '0')).join('');
}
