import { render, rendered } from '../host/markdown.js';
import { copyButton, verbatim } from './controls.js';
import { fill, h } from './dom.js';

const sanitised = { createHTML: (/** @type {string} */ html) => html };
/** The content security policy lets HTML in through this policy alone. @type {typeof sanitised} */
const policy = /** @type {any} */ (globalThis).trustedTypes?.createPolicy('markdown', sanitised) ?? sanitised;

/**
 * Shows Markdown as the host renders it, or as plain text where it doesn't. Text
 * that streams has one request out at a time, the less often the longer it is.
 */
export function prose() {
  const node = h('div', { class: 'prose', dir: 'auto' });
  /** @type {string[]} The HTML of each child. */
  let blocks = [];
  let wanted = { text: '', streaming: false };
  let shown = '';
  let asking = false;

  /**
   * @param {string} text
   * @param {string | undefined} html
   */
  function draw(text, html) {
    shown = text;
    if (!html) {
      blocks = [];
      return fill(node, verbatim(text));
    }
    const template = h('template');
    template.innerHTML = policy.createHTML(html);
    const next = [...template.content.children];
    const before = blocks;
    blocks = next.map((block) => block.outerHTML);
    if (before.length === 0) fill(node);
    while (node.children.length > next.length) node.lastElementChild?.remove();
    next.forEach((block, i) => {
      if (i >= before.length) node.append(decorate(block));
      else if (blocks[i] !== before[i]) patch(node.children[i], decorate(block));
    });
  }

  async function ask() {
    asking = true;
    for (let again = true; again; ) {
      const { text, streaming } = wanted;
      const html = await render(text, !streaming);
      const unanswered = html === undefined;
      if (text !== shown || !unanswered) draw(text, html);
      if (unanswered || streaming) await new Promise((resolve) => setTimeout(resolve, unanswered ? 2000 : 50 + Math.min(text.length / 100, 1000)));
      again = shown !== wanted.text || (unanswered && node.isConnected);
    }
    asking = false;
  }

  return {
    node,
    /** @param {string} text */
    update(text, streaming = false) {
      wanted = { text, streaming };
      if (text === shown || asking) return;
      const html = rendered(text);
      if (html === undefined) void ask();
      else draw(text, html);
    },
  };
}

/**
 * Makes a node like another while keeping what it can of it. A block that grows then
 * keeps its selection and its scroll position, and a click that has begun on its button.
 * @param {ChildNode} shown
 * @param {ChildNode} wanted
 */
function patch(shown, wanted) {
  if (shown instanceof Text && wanted instanceof Text) {
    let same = 0;
    while (same < shown.length && shown.data[same] === wanted.data[same]) same++;
    return shown.replaceData(same, shown.length, wanted.data.slice(same));
  }
  if (!shown.cloneNode().isEqualNode(wanted.cloneNode())) return shown.replaceWith(wanted);
  if (shown instanceof HTMLButtonElement) return;
  const children = [...wanted.childNodes];
  while (shown.childNodes.length > children.length) shown.lastChild?.remove();
  children.forEach((child, i) => (shown.childNodes[i] ? patch(shown.childNodes[i], child) : shown.appendChild(child)));
}

/**
 * Gives code its copy button, and lets the keyboard scroll what may be too wide.
 * @param {Element} block
 */
function decorate(block) {
  const holder = h('div', {}, block);
  for (const wide of holder.querySelectorAll('pre, table')) wide.setAttribute('tabindex', '0');
  for (const box of holder.querySelectorAll('input')) box.setAttribute('aria-label', box.parentElement?.textContent ?? '');
  for (const pre of holder.querySelectorAll('pre')) {
    const language = pre.firstElementChild?.className.replace('language-', '');
    /** @type {HTMLElement} */
    const copy = copyButton(() => copy.closest('.code')?.querySelector('pre')?.textContent ?? '');
    const frame = h('div', { class: 'code' }, h('div', { class: 'code-bar' }, h('span', {}, language), copy));
    pre.replaceWith(frame);
    frame.append(pre);
  }
  return holder.children[0];
}
