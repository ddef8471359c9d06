/** @import {Child} from './dom.js' */
/** @import {Icon} from './icons.js' */
import { t } from '../strings.js';
import { fill, h } from './dom.js';
import { icon } from './icons.js';

/**
 * @param {Icon} name
 * @param {string} label
 * @param {() => unknown} onclick
 */
export function iconButton(name, label, onclick) {
  return h('button', { type: 'button', class: `icon-button do-${name}`, 'aria-label': label, title: label, onclick }, icon(name));
}

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {string} [look]
 */
export function button(label, onclick, look = '') {
  return h('button', { type: 'button', class: `button ${look}`, onclick }, label);
}

/** @param {() => string} text */
export function copyButton(text) {
  const node = iconButton('copy', t('copy'), async () => {
    await copy(text());
    fill(node, icon('check'));
    setTimeout(() => fill(node, icon('copy')), 1500);
  });
  return node;
}

/** @param {string} text */
async function copy(text) {
  if (isSecureContext) return navigator.clipboard.writeText(text);
  // Plain HTTP has no navigator.clipboard.
  document.addEventListener('copy', (event) => {
    event.clipboardData?.setData('text/plain', text);
    event.preventDefault();
  }, { once: true });
  document.execCommand('copy');
}

/**
 * A fold whose content is made only when it is open.
 * @param {string} look
 * @param {Child[]} summary
 * @param {(body: HTMLElement) => void} draw Is called on opening, and by refresh while open.
 */
export function fold(look, summary, draw) {
  const body = h('div', { class: 'fold-body' });
  const refresh = () => node.open && draw(body);
  const node = h('details', { class: `fold ${look}`, ontoggle: refresh }, h('summary', {}, ...summary, icon('next')), body);
  return { node, refresh };
}

/** Laying out megabytes of text would freeze the page, so the rest is shown on request. */
const CLAMP = 5000;

/**
 * Shows text as it is.
 * @param {string} text
 */
export function verbatim(text, look = '') {
  const node = h('div', { class: `verbatim ${look}`, dir: 'auto' }, text.slice(0, CLAMP));
  if (text.length > CLAMP) node.append('… ', button(t('showAll'), () => fill(node, text), 'link'));
  return node;
}

/**
 * Indents a call's arguments if they are JSON. Each value stays as it was written:
 * JSON.stringify would round a long number that someone is about to approve.
 * @param {string} json
 */
export function callArguments(json) {
  try {
    JSON.parse(json);
  } catch {
    return verbatim(json, 'mono');
  }
  let depth = 0;
  const indent = (/** @type {number} */ by) => `\n${'  '.repeat(Math.min((depth += by), 16))}`;
  return verbatim(json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\}|\[\]|\s+|[{}[\],:]/gs, (token) => {
    if (token === '{' || token === '[') return token + indent(1);
    if (token === '}' || token === ']') return indent(-1) + token;
    if (token === ',') return token + indent(0);
    return token === ':' ? ': ' : token.trim();
  }), 'mono');
}
