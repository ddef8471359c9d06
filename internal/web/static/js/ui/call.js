/** @import {App} from '../app.js' */
/** @import {Call, CallState} from '../state/transcript.js' */
/** @import {View} from './dom.js' */
/** @import {Icon} from './icons.js' */
import { splitNotice } from '../state/message.js';
import { linkTo } from '../state/route.js';
import { t } from '../strings.js';
import { callArguments, fold, verbatim } from './controls.js';
import { fill, h, setAttribute, setText, show } from './dom.js';
import { gallery } from './gallery.js';
import { icon } from './icons.js';
import { prose } from './prose.js';

/** @typedef {CallState | 'sent'} State */

/** @type {Partial<Record<State, Icon>>} */
const ICONS = { waiting: 'question', done: 'check', approved: 'check', failed: 'alert', unknown: 'alert', denied: 'close', rejected: 'edit', stopped: 'stop' };

/**
 * A call to a child shows how that child is doing, since the call itself ends once it has delivered its message.
 * @param {App} app
 * @param {Call} call
 * @returns {State}
 */
function stateOf({ directory }, { state, childId, result }) {
  if (!childId || (state === 'failed' && !splitNotice(result?.text ?? '').label)) return state;
  const child = directory.get(childId);
  const status = child && directory.statusOf(child);
  if (status && status !== 'idle') return status;
  const ending = child?.lastRun?.reason;
  if (ending) return ending === 'completed' ? 'done' : ending === 'aborted' ? 'stopped' : 'failed';
  return state === 'done' ? 'sent' : state;
}

/**
 * @param {App} app
 * @param {Call} call
 * @returns {View<Call>}
 */
export function callView(app, call) {
  const [images, plan] = [gallery(app), planView()];
  const [gist, state, link] = [h('span', { class: 'gist' }), h('span', { class: 'state' }), h('a', { class: 'child' }, t('openChild'))];
  const details = fold('card', [icon('tool'), h('span', { class: 'label mono' }, call.name), gist, state], (body) => {
    const result = call.result?.text ? [h('h2', {}, t('result')), verbatim(splitNotice(call.result.text).body, 'mono')] : [];
    fill(body, h('h2', {}, t('arguments')), callArguments(call.arguments), ...result);
  });
  const node = h('div', { class: 'call' }, details.node, plan.node, images.node, link);
  return {
    node,
    update(next) {
      const answered = next.result !== call.result;
      call = next;
      const [outcome, child] = [stateOf(app, call), app.directory.get(call.childId ?? '')];
      if (node.dataset.outcome !== outcome) {
        const mark = ICONS[outcome];
        fill(state, t(`call.${outcome}`), outcome === 'running' ? h('span', { class: 'spinner' }) : mark && icon(mark));
      }
      node.dataset.outcome = outcome;
      setText(gist, child?.title || (call.plan ? '' : gistOf(call.arguments)));
      setAttribute(link, 'href', child && linkTo(child.id));
      show(link, child);
      if (answered) details.refresh();
      plan.update(call);
      images.update(call.result?.images ?? []);
    },
  };
}

/** @returns {View<Call>} */
function planView() {
  const [body, feedback] = [prose(), h('p', { class: 'feedback verbatim', dir: 'auto' })];
  const node = h('section', { class: 'proposal' }, body.node, feedback);
  return {
    node,
    update(call) {
      show(node, call.plan);
      body.update(call.plan ?? '');
      setText(feedback, call.feedback ? t('feedbackGiven', { text: call.feedback }) : '');
      show(feedback, call.feedback);
    },
  };
}

/**
 * The first string among the arguments, which usually says what a call is about.
 * @param {string} json
 */
function gistOf(json) {
  const start = /:\s*"((?:[^"\\\p{Cc}]|\\["\\/bfnrt]|\\u\p{AHex}{4})*)/u.exec(json.slice(0, 200))?.[1] ?? '';
  return String(JSON.parse(`"${start}"`));
}
