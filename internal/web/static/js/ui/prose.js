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
    // Blocks that are as they were stay, with any selection in them.
    const same = next.findIndex((block, i) => block.outerHTML !== blocks[i]);
    const kept = same < 0 ? next.length : same;
    blocks = next.map((block) => block.outerHTML);
    while (node.children.length > kept) node.lastElementChild?.remove();
    node.append(...next.slice(kept).map(decorate));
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
 * Gives code its copy button, and lets the keyboard scroll what may be too wide.
 * @param {Element} block
 */
function decorate(block) {
  const holder = h('div', {}, block);
  for (const wide of holder.querySelectorAll('pre, table')) wide.setAttribute('tabindex', '0');
  for (const box of holder.querySelectorAll('input')) box.setAttribute('aria-label', box.parentElement?.textContent ?? '');
  for (const pre of holder.querySelectorAll('pre')) {
    const language = pre.firstElementChild?.className.replace('language-', '');
    const frame = h('div', { class: 'code' }, h('div', { class: 'code-bar' }, h('span', {}, language), copyButton(() => pre.textContent ?? '')));
    pre.replaceWith(frame);
    frame.append(pre);
  }
  return holder.children[0];
}
