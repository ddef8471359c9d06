/** @import {App} from '../app.js' */
/** @import {Question} from '../types.js' */
/** @import {Child} from './dom.js' */
import { linkTo } from '../app.js';
import { api } from '../host/api.js';
import { base64 } from '../host/shelf.js';
import { modeOf } from '../state/keys.js';
import { partsOf } from '../state/outbox.js';
import { t } from '../strings.js';
import { button, callArguments, verbatim } from './controls.js';
import { h, keyed } from './dom.js';
import { icon } from './icons.js';
import { prose } from './prose.js';

/** @typedef {(answer: object | Promise<object>) => void} Answer */

/**
 * A card for each open question of the session and of its descendants.
 * @param {App} app
 */
export function questionsView(app) {
  const node = h('div', { class: 'questions', 'aria-live': 'polite' });
  /** @type {(questions: Question[]) => void} */
  const list = keyed(node, ({ questionId }) => questionId, (question) => ({ node: card(app, question), update() {} }));
  return { node, update: () => list(app.questions) };
}

/**
 * @param {App} app
 * @param {Question} question
 */
function card(app, question) {
  const { kind, sessionId, questionId, name = '' } = question;
  /** @param {object | Promise<object>} body */
  const answer = async (body) => {
    node.disabled = true;
    node.disabled = await app.attempt(Promise.resolve(body).then((whole) => api.answer(sessionId, questionId, whole)));
  };
  const title = t(`question.${kind}`, { name });
  const asker = sessionId !== app.id && h('a', { href: linkTo(sessionId) }, app.directory.get(sessionId)?.title || t('openChild'));
  const parts = { approval, 'plan-review': planReview, input, tool }[kind](question, answer);
  const node = h('fieldset', { class: 'question', 'data-kind': kind, 'aria-label': title }, h('h2', {}, icon('question'), h('span', {}, title), asker), ...parts);
  return node;
}

/** @param {Child[]} children */
const subject = (...children) => h('div', { class: 'subject', tabindex: 0 }, ...children);
/** @param {Child[]} children */
const actions = (...children) => h('div', { class: 'actions' }, ...children);

/**
 * A field for an answer's text. Enter sends it, as in the composer.
 * @param {string} label
 * @param {(text: string) => void} send
 */
function textField(label, send) {
  const node = h('textarea', { class: 'field', rows: 1, placeholder: label, 'aria-label': label });
  const submit = () => (node.value.trim() ? send(node.value) : node.focus());
  node.addEventListener('keydown', (event) => {
    if (!modeOf(event)) return;
    event.preventDefault();
    submit();
  });
  return { node, submit };
}

/**
 * @param {Question} question
 * @param {Answer} answer
 */
function approval(question, answer) {
  const deny = () => answer({ approve: false, text: reason.node.value });
  const reason = textField(t('denyReason'), deny);
  return [subject(callArguments(question.arguments ?? '')), actions(reason.node, button(t('deny'), deny), button(t('approve'), () => answer({ approve: true }), 'primary'))];
}

/**
 * @param {Question} question
 * @param {Answer} answer
 */
function planReview(question, answer) {
  const plan = prose();
  plan.update(question.plan ?? '');
  const feedback = textField(t('feedback'), (text) => answer({ text }));
  const approve = button(t('approve'), () => answer({ approve: true, text: feedback.node.value }), 'primary');
  return [subject(plan.node), actions(feedback.node, button(t('requestChanges'), feedback.submit), approve)];
}

/**
 * @param {Question} question
 * @param {Answer} answer
 */
function input(question, answer) {
  const field = textField(t('yourAnswer'), (text) => answer({ text }));
  const options = question.options?.map((text) => button(text, () => answer({ text }))) ?? [];
  return [subject(verbatim(question.question ?? '')), h('div', { class: 'options' }, ...options), actions(field.node, button(t('answer'), field.submit, 'primary'))];
}

/**
 * A tool that an API client declared. A person may stand in for that client.
 * @param {Question} question
 * @param {Answer} answer
 */
function tool(question, answer) {
  const picker = h('input', { type: 'file', accept: 'image/*', multiple: true, 'aria-label': t('attach') });
  /** @param {boolean} isError */
  const result = async (isError) => {
    const uploads = [...(picker.files ?? [])].map(async (file) => ({ mediaType: file.type, name: file.name, data: await base64(file) }));
    return { isError, content: partsOf(field.node.value, await Promise.all(uploads)) };
  };
  const send = () => answer(result(false));
  const field = textField(t('toolResult'), send);
  return [subject(callArguments(question.arguments ?? '')), picker, actions(field.node, button(t('sendFailure'), () => answer(result(true))), button(t('sendResult'), send, 'primary'))];
}
