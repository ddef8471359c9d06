/** @import {App} from '../app.js' */
/** @import {Question} from '../types.js' */
/** @import {Child} from './dom.js' */
import { api } from '../host/api.js';
import { base64 } from '../host/shelf.js';
import { partsOf } from '../state/outbox.js';
import { linkTo } from '../state/route.js';
import { t } from '../strings.js';
import { button, callArguments } from './controls.js';
import { h, keyed } from './dom.js';
import { keptField } from './field.js';
import { icon } from './icons.js';
import { prose } from './prose.js';

/**
 * What a card gives the parts of its kind of question.
 * @typedef {object} Card
 * @property {App} app
 * @property {Question} question
 * @property {(label: string, submit: () => unknown) => HTMLTextAreaElement} field
 * @property {(request: () => Promise<unknown>) => Promise<void>} act Disables the card unless the request fails.
 * @property {(body: object | Promise<object>) => Promise<void>} answer Sends an answer that holds the field's text.
 */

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
  /** @type {Card['act']} */
  const act = async (request) => {
    if (node.disabled) return;
    node.disabled = true;
    node.disabled = await app.attempt(request());
  };
  const title = t(`question.${kind}`, { name });
  const asker = sessionId !== app.id && h('a', { href: linkTo(sessionId) }, app.directory.get(sessionId)?.title || t('openChild'));
  const parts = { approval, 'plan-review': planReview, input, tool }[kind]({
    app, question, act,
    field: (label, submit) => keptField(app, { sessionId, id: questionId }, label, submit),
    answer: (body) => act(() => app.fields.spend(questionId, async () => api.answer(sessionId, questionId, await body))),
  });
  /** @type {HTMLFieldSetElement} */
  const node = h('fieldset', { class: 'question', 'data-kind': kind, 'aria-label': title }, h('h2', {}, icon('question'), h('span', {}, title), asker), ...parts);
  return node;
}

/** @param {Child[]} children */
const subject = (...children) => h('div', { class: 'subject', tabindex: 0 }, ...children);
/** @param {Child[]} children */
const actions = (...children) => h('div', { class: 'actions' }, ...children);

/** @param {string} [text] */
function markdown(text = '') {
  const view = prose();
  view.update(text);
  return subject(view.node);
}

/**
 * A field whose text is the answer, and so must not be blank.
 * @param {Card} card
 * @param {string} label
 */
function answerField({ field, answer }, label) {
  const submit = () => (node.value.trim() ? answer({ text: node.value }) : node.focus());
  /** @type {HTMLTextAreaElement} */
  const node = field(label, submit);
  return { node, submit };
}

/** @param {Card} card */
function approval({ app, question, field, act, answer }) {
  const deny = () => answer({ approve: false, text: note.value });
  /** @type {HTMLTextAreaElement} */
  const note = field(t('approvalNote'), deny);
  const approve = button(t('approve'), () => act(() => app.approve(question, note.value)), 'primary');
  return [subject(callArguments(question.arguments ?? '')), actions(note, button(t('deny'), deny), approve)];
}

/** @param {Card} card */
function planReview(card) {
  const { app, question, answer } = card;
  const feedback = answerField(card, t('feedback'));
  const approve = button(t('approve'), () => answer({ approve: true, text: feedback.node.value }), 'primary');
  // The transcript has room for all of a plan, so the card shows only one that is not there.
  const inTranscript = question.sessionId === app.id && app.conversation?.transcript.rows.some((row) => row.kind === 'call' && row.callId === question.callId);
  return [!inTranscript && markdown(question.plan), actions(feedback.node, button(t('requestChanges'), feedback.submit), approve)];
}

/** @param {Card} card */
function input(card) {
  const { question, act } = card;
  const field = answerField(card, t('yourAnswer'));
  const options = question.options?.map((text) => button(text, () => act(() => api.answer(question.sessionId, question.questionId, { text })))) ?? [];
  return [markdown(question.question), h('div', { class: 'options' }, ...options), actions(field.node, button(t('answer'), field.submit, 'primary'))];
}

/**
 * A tool that an API client declared. A person may stand in for that client.
 * @param {Card} card
 */
function tool({ question, field, answer }) {
  const picker = h('input', { type: 'file', multiple: true, 'aria-label': t('attach') });
  /** @param {boolean} isError */
  const result = async (isError) => {
    const uploads = [...(picker.files ?? [])].map(async (file) => ({ mediaType: file.type, name: file.name, data: await base64(file) }));
    return { isError, content: partsOf(text.value, await Promise.all(uploads)) };
  };
  const send = () => answer(result(false));
  /** @type {HTMLTextAreaElement} */
  const text = field(t('toolResult'), () => (text.value.trim() || picker.files?.length) && send());
  return [subject(callArguments(question.arguments ?? '')), picker, actions(text, button(t('sendFailure'), () => answer(result(true))), button(t('sendResult'), send, 'primary'))];
}
