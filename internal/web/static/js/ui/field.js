/** @import {App} from '../app.js' */
import { modeOf } from '../state/keys.js';
import { breaksLine, h } from './dom.js';

/**
 * A field about a waiting message or an open question. Its text is kept as a draft's
 * is, and Enter submits it, as in the composer.
 * @param {App} app
 * @param {{sessionId: string, id: string}} subject
 * @param {string} label
 * @param {() => unknown} submit
 */
export function keptField(app, { sessionId, id }, label, submit) {
  const node = h('textarea', { class: 'field', rows: 1, dir: 'auto', placeholder: label, 'aria-label': label });
  node.value = app.fields.get(id);
  node.addEventListener('input', () => app.fields.set(sessionId, id, node.value));
  node.addEventListener('keydown', (event) => {
    if (!modeOf(event) || breaksLine(event)) return;
    event.preventDefault();
    submit();
  });
  return node;
}
