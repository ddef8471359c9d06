/** @import {Child} from './dom.js' */
/** @import {Icon} from './icons.js' */
import { readArguments } from '../state/arguments.js';
import { t } from '../strings.js';
import { fill, h, setAttribute } from './dom.js';
import { icon } from './icons.js';

/**
 * Wraps an action so that it does not start again while it is under way.
 * @param {() => unknown} action
 */
export function oneAtATime(action) {
  let underWay = false;
  return async () => {
    if (underWay) return;
    underWay = true;
    try {
      await action();
    } finally {
      underWay = false;
    }
  };
}

/**
 * @param {Icon} name
 * @param {string} label
 * @param {() => unknown} onclick
 */
export function iconButton(name, label, onclick) {
  return h('button', { type: 'button', class: `icon-button do-${name}`, 'aria-label': label, title: label, onclick: oneAtATime(onclick) }, icon(name));
}

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {string} [look]
 */
export function button(label, onclick, look = '') {
  return h('button', { type: 'button', class: `button ${look}`, onclick: oneAtATime(onclick) }, label);
}

/**
 * A row of buttons that stay pressed. Its owner says which are.
 * @template T
 * @param {string} label
 * @param {readonly T[]} values
 * @param {(value: T) => string} nameOf
 * @param {(value: T) => unknown} press
 */
export function toggles(label, values, nameOf, press) {
  const buttons = values.map((value) => h('button', { type: 'button', value: String(value), 'aria-pressed': 'false', onclick: () => press(value) }, nameOf(value)));
  return {
    node: h('div', { class: 'toggles', role: 'group', 'aria-label': label }, ...buttons),
    /** @param {unknown[]} pressed */
    update: (pressed) => buttons.forEach((node, i) => setAttribute(node, 'aria-pressed', String(pressed.includes(values[i])))),
  };
}

/** @type {(name: string, field: HTMLElement) => HTMLElement} */
export const labelled = (name, field) => h('label', {}, h('small', {}, name), field);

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
  // The toggle event comes a frame or more after the click, and what is below would move twice.
  const heading = h('summary', { onclick: () => node.open || draw(body) }, ...summary, icon('next'));
  /** @type {HTMLDetailsElement} */
  const node = h('details', { class: `fold ${look}`, ontoggle: () => body.hasChildNodes() || refresh() }, heading, body);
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

/** How much of an error shows before it is unfolded. */
const LINE = 160;

/**
 * Shows the start of a text that may be a whole page, with the rest folded.
 * @param {string} text
 */
export function brief(text) {
  const line = text.trim().split('\n', 1)[0].slice(0, LINE);
  if (line === text.trim()) return verbatim(line);
  return fold('brief', [h('span', { class: 'label' }, `${line}…`)], (body) => fill(body, scrolling(verbatim(text, 'mono')))).node;
}

/**
 * Lets the keyboard scroll an element.
 * @param {HTMLElement} node
 */
function scrolling(node) {
  node.tabIndex = 0;
  return node;
}

/**
 * Shows each of a call's arguments by name. A long value scrolls by itself, so that it hides no other.
 * @param {string} json
 */
export function callArguments(json) {
  const list = readArguments(json);
  if (!list?.length) return verbatim(json, 'mono');
  return h('dl', { class: 'arguments mono' }, ...list.flatMap(({ name, value }) => {
    const text = h('dd', {}, verbatim(value));
    return [h('dt', {}, name), value.length > 80 || value.includes('\n') ? scrolling(text) : text];
  }));
}
