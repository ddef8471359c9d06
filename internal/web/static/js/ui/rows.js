/** @import {App} from '../app.js' */
/** @import {CommandRow, Note, Reply, Row} from '../state/transcript.js' */
/** @import {Message} from '../types.js' */
/** @import {View} from './dom.js' */
import { isPerson, splitNotice } from '../state/message.js';
import { linkTo, linkToRun } from '../state/route.js';
import { known, t } from '../strings.js';
import { callView } from './call.js';
import { brief, button, copyButton, fold, iconButton, verbatim } from './controls.js';
import { fill, h, setAttribute, setText, show } from './dom.js';
import { gallery } from './gallery.js';
import { icon } from './icons.js';
import { prose } from './prose.js';

/**
 * @param {App} app
 * @param {Row} row
 * @returns {View<any>}
 */
export function rowView(app, row) {
  switch (row.kind) {
    case 'message':
      return isPerson(row.source) ? personView(app) : agentView(app, row);
    case 'reply':
      return replyView(app);
    case 'call':
      return callView(app, row);
    case 'command':
      return commandView(row);
    case 'note':
      return noteView(row);
  }
}

/**
 * Says why a submission is still here, and offers to take it back.
 * @param {App} app
 */
export function troubleView(app) {
  let rpcId = '';
  const why = h('span');
  const node = h('p', { class: 'trouble' }, why, ' ', button(t('takeBack'), () => app.outbox.withdraw(rpcId), 'link'));
  return {
    node,
    /** @param {{rpcId?: string, trouble?: string}} message */
    update(message) {
      rpcId = message.rpcId ?? '';
      setText(why, message.trouble ? t('willRetry', { why: message.trouble }) : '');
      show(node, message.trouble);
    },
  };
}

/**
 * @param {App} app
 * @returns {View<Message>}
 */
function personView(app) {
  const [images, trouble, bubble] = [gallery(app), troubleView(app), h('div', { class: 'bubble', hidden: true })];
  const via = h('p', { class: 'via' });
  const node = h('article', { class: 'message person', 'aria-label': t('you') }, via, images.node, bubble, trouble.node);
  let text = '';
  return {
    node,
    update(message) {
      if (message.text !== text) fill(bubble, verbatim((text = message.text)));
      show(bubble, text.trim());
      setText(via, message.source === 'command' ? t('source.command', { name: message.sender ?? '' }) : '');
      setAttribute(node, 'data-pending', !message.messageId);
      images.update(message.images);
      trouble.update(message);
    },
  };
}

/**
 * A message that the host or another agent wrote, which must not pass for the person's.
 * @param {App} app
 * @param {Message} first
 * @returns {View<Message>}
 */
function agentView(app, { source, sender, text }) {
  const [images, body] = [gallery(app), prose()];
  // The sender of a timer that the model set is the session itself.
  const link = sender && source !== 'timer' && h('a', { href: linkTo(sender) }, t(source === 'parent' ? 'openParent' : 'openChild'));
  const label = h('span', { class: 'label' }, t(source === 'notice' && !sender ? 'note' : `source.${source}`));
  const { label: child, ending } = splitNotice(text);
  const gist = h('span', { class: 'gist', dir: 'auto' }, [child, known(`ending.${ending}`)].filter(Boolean).join(' · '));
  const { node } = fold('message agent', [icon(source === 'goal' ? 'goal' : source === 'timer' ? 'clock' : 'agent'), label, gist], () => {});
  node.lastElementChild?.append(images.node, body.node, link || '');
  node.open = source !== 'goal';
  return {
    node,
    update(message) {
      body.update(splitNotice(message.text).body);
      images.update(message.images);
    },
  };
}

/**
 * @param {App} app
 * @returns {View<Reply>}
 */
function replyView(app) {
  /** @type {Reply} */
  let reply;
  const [body, label] = [prose(), h('span', { class: 'label' })];
  const reasoning = fold('reasoning', [icon('thought'), label], (into) => setText(into, reply.reasoning));
  const inspect = iconButton('timeline', t('inspector.run'), () => (location.hash = linkToRun(app.id, reply.run)));
  const actions = h('div', { class: 'reply-actions' }, copyButton(() => reply.text), iconButton('fork', t('forkHere'), () => app.fork(reply.forkAt)), inspect);
  const node = h('article', { class: 'reply', 'aria-label': t('reply') }, reasoning.node, body.node, actions);
  return {
    node,
    update(next) {
      reply = next;
      setAttribute(node, 'aria-busy', reply.streaming && 'true');
      setText(label, t(reply.streaming && !reply.text ? 'thinking' : 'reasoning'));
      show(reasoning.node, reply.reasoning);
      reasoning.refresh();
      body.update(reply.text, reply.streaming);
      show(actions, reply.forkAt);
      show(inspect, reply.run);
    },
  };
}

/**
 * @param {CommandRow} row
 * @returns {View<CommandRow>}
 */
function commandView({ line }) {
  const outcome = h('div', { class: 'outcome' });
  const node = h('div', { class: 'command' }, verbatim(line, 'mono'), outcome);
  return {
    node,
    update({ result }) {
      node.dataset.outcome = result?.kind ?? 'running';
      fill(outcome, result ? verbatim(result.text) : h('span', { class: 'spinner' }));
    },
  };
}

/**
 * @param {Omit<Note, 'kind' | 'key'>} note
 * @returns {View<Note>}
 */
export function noteView({ tone, text, detail, summary, sessionId }) {
  const mark = icon(tone === 'info' ? 'info' : 'alert');
  if (summary) {
    const body = prose();
    const { node } = fold('summary', [mark, h('span', { class: 'label' }, text)], (into) => {
      fill(into, body.node);
      body.update(summary);
    });
    return { node, update() {} };
  }
  const link = sessionId && h('a', { href: linkTo(sessionId) }, t('openOriginal'));
  return { node: h('div', { class: `note ${tone}` }, mark, h('div', {}, h('strong', {}, text), ' ', link, detail && brief(detail))), update() {} };
}
