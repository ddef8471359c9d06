// Text reaches the page through text nodes only. The one way in for HTML is ui/prose.js.

/** @typedef {Node | string | false | undefined} Child */

/**
 * @template T
 * @typedef {object} View
 * @property {HTMLElement} node
 * @property {(item: T) => void} update
 */

export const touch = matchMedia('(pointer: coarse)');

/**
 * Reports whether a key is the Enter of a phone's keyboard, which has no other way to break a line.
 * @param {KeyboardEvent} event
 */
export function breaksLine({ key, ctrlKey, metaKey }) {
  return touch.matches && key === 'Enter' && !ctrlKey && !metaKey;
}

/**
 * Makes an element. A function is the listener of the event that its key names after "on".
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} [attributes]
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') node.addEventListener(name.slice(2), value);
    else setAttribute(node, name, value);
  }
  fill(node, ...children);
  return node;
}

/**
 * @param {Element} node
 * @param {Child[]} children
 */
export function fill(node, ...children) {
  node.replaceChildren(...children.filter((child) => child !== false && child !== undefined));
}

/**
 * @param {Element} node
 * @param {string} name
 * @param {string | number | boolean | undefined} value False and undefined remove it.
 */
export function setAttribute(node, name, value) {
  const text = value === true ? '' : String(value);
  if (value === false || value === undefined) node.removeAttribute(name);
  else if (node.getAttribute(name) !== text) node.setAttribute(name, text);
}

/**
 * Sets an element's style. The content security policy forbids the attribute.
 * @template {HTMLElement} E
 * @param {E} node
 * @param {Record<string, string>} properties
 */
export function styled(node, properties) {
  for (const [name, value] of Object.entries(properties)) node.style.setProperty(name, value);
  return node;
}

/**
 * Leaves unchanged text alone, so that a selection in it lasts.
 * @param {Element} node
 * @param {string} text
 */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/**
 * @param {Element} node
 * @param {unknown} shown
 */
export function show(node, shown) {
  setAttribute(node, 'hidden', !shown);
}

/**
 * Keeps a parent's children in step with a list. A key keeps its view, and so its
 * focus and its folds; a view is updated only if its item is another object.
 * @template T
 * @param {HTMLElement} parent
 * @param {(item: T, index: number) => string} keyOf
 * @param {(item: T) => View<any>} create
 * @returns {(items: T[]) => void}
 */
export function keyed(parent, keyOf, create) {
  /** @type {Map<string, {view: View<T>, item?: T}>} */
  let shown = new Map();
  return (items) => {
    const before = shown;
    shown = new Map();
    items.forEach((item, index) => {
      let key = keyOf(item, index);
      // Callers choose rpcIds and models choose call ids, so keys may repeat.
      while (shown.has(key)) key += '+';
      const entry = before.get(key) ?? { view: create(item) };
      if (entry.item !== item) entry.view.update(item);
      entry.item = item;
      before.delete(key);
      shown.set(key, entry);
    });
    for (const { view } of before.values()) view.node.remove();
    let next = parent.firstChild;
    for (const { view } of shown.values()) {
      if (view.node === next) next = next.nextSibling;
      else parent.insertBefore(view.node, next);
    }
  };
}

/**
 * Lets the up and down arrows move the focus among a parent's elements.
 * @param {HTMLElement} parent
 * @param {string} selector
 */
export function arrowKeys(parent, selector) {
  parent.addEventListener('keydown', (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step || event.target instanceof HTMLSelectElement) return;
    event.preventDefault();
    const stops = /** @type {HTMLElement[]} */ ([...parent.querySelectorAll(selector)]);
    stops.at((stops.findIndex((stop) => stop === document.activeElement) + step) % stops.length)?.focus();
  });
}
