import { api } from './api.js';

// Lengths count UTF-16 units, each of which is at most 6 bytes of JSON. So a batch
// stays within the host's limits on one request.
const MAX_TEXT = 256 * 1024;
const MAX_BATCH_TEXTS = 256;
const MAX_CACHED = 4 * 1024 * 1024;

/** @type {Map<string, string>} HTML by Markdown, oldest first. */
const cache = new Map();
let cached = 0;
/** @type {{text: string, resolve: (html: string | undefined) => void}[]} */
let waiting = [];

/**
 * Returns the HTML of a text that has been rendered lately.
 * @param {string} text
 */
export function rendered(text) {
  return cache.get(text);
}

/**
 * Has the host render Markdown. The calls of one moment share a request.
 * @param {string} text
 * @param {boolean} [keep] False for a text that is still growing.
 * @returns {Promise<string | undefined>} Sanitised HTML; "" for a text that must be shown as it is; undefined if the host did not answer.
 */
export async function render(text, keep = true) {
  if (!text || text.length > MAX_TEXT) return '';
  /** @type {string | undefined} */
  const html = cache.get(text) ?? (await new Promise((resolve) => {
    if (waiting.push({ text, resolve }) === 1) queueMicrotask(flush);
  }));
  if (keep && html !== undefined && !cache.has(text)) remember(text, html);
  return html;
}

function flush() {
  while (waiting.length > 0) {
    let size = 0;
    const batch = waiting.filter(({ text }, i) => (size += text.length) <= MAX_TEXT && i < MAX_BATCH_TEXTS);
    waiting = waiting.slice(batch.length);
    void api.markdown(batch.map(({ text }) => text))
      .catch(() => [])
      .then((html) => batch.forEach(({ resolve }, i) => resolve(html[i])));
  }
}

/**
 * @param {string} text
 * @param {string} html
 */
function remember(text, html) {
  cache.set(text, html);
  cached += text.length + html.length;
  for (const [oldText, oldHtml] of cache) {
    if (cached <= MAX_CACHED) break;
    cache.delete(oldText);
    cached -= oldText.length + oldHtml.length;
  }
}
