/** @import {App} from '../app.js' */
/** @import {Line, Period, Run} from '../state/run.js' */
/** @import {Block, LogEvent} from '../types.js' */
/** @import {Child} from './dom.js' */
/** @import {Figure} from './figures.js' */
import { formatCost, formatDuration, formatNumber, formatTime } from '../format.js';
import { api } from '../host/api.js';
import { imagesOf, splitNotice, textOf } from '../state/message.js';
import { Remote } from '../state/remote.js';
import { linkTo } from '../state/route.js';
import { nameOf } from '../state/run.js';
import { noteOf } from '../state/transcript.js';
import { tokensOf } from '../state/usage.js';
import { known, t } from '../strings.js';
import { button, callArguments, iconButton, verbatim } from './controls.js';
import { fill, h, setAttribute, setText, show } from './dom.js';
import { figures, usageFigures } from './figures.js';
import { gallery } from './gallery.js';
import { progressView } from './remote.js';
import { noteView } from './rows.js';

/** A model call can have a thousand results for its input, or calls in its reply. So many show at first. */
const AT_FIRST = 30;

/**
 * The line of the inspector that is open: its figures and, for a step, what went in and what came out.
 * @param {App} app
 * @param {{close: () => void, zoom: (period: Period) => void}} on
 */
export function detailView(app, on) {
  /** @type {Remote<{events: LogEvent[], more: boolean}>} */
  const remote = new Remote(() => app.renderSoon());
  /** @type {Line | undefined} */
  let line;
  /** @type {unknown} */
  let drawn;
  const [heading, state, link] = [h('h2', { dir: 'auto' }), h('span', { class: 'tag' }), h('a')];
  const [facts, events, progress] = [h('dl', { class: 'figures' }), h('div', { class: 'events' }), progressView(remote)];
  const scroller = h('div', { class: 'content', tabindex: 0, role: 'group', 'aria-label': t('run.detail') }, facts, link, progress.node, events);
  const bar = h('div', { class: 'toolbar' }, heading, state, h('span', { class: 'gap' }), iconButton('zoom', t('run.zoom'), zoom), iconButton('close', t('close'), on.close));
  const node = h('div', { class: 'detail' }, bar, scroller);

  function zoom() {
    const { start = 0, end = 0 } = line?.step ?? line?.member ?? {};
    const margin = Math.max((end - start) / 20, 5);
    on.zoom({ start: start - margin, end: end + margin });
  }

  /** @type {(next: Line, run: Run) => void} */
  function describe(next, run) {
    const { member: { lane }, step } = next;
    const child = step && run.members.get(step.span.childId ?? '')?.lane;
    if (next.key !== line?.key) scroller.scrollTop = 0;
    setText(heading, step ? nameOf(step.span) : lane.title || t('untitled'));
    setText(state, step ? t(`outcome.${step.span.outcome ?? 'open'}`) : lane.deleted ? t('run.deleted') : (known(`ending.${lane.reason}`) ?? t('run.live')));
    setAttribute(state, 'data-reason', step ? step.span.outcome : lane.reason);
    setText(link, t(child ? 'openChild' : 'run.openSession'));
    link.href = linkTo((child ?? lane).sessionId);
    show(link, (child ?? !step) && !(child ?? lane).deleted);
    fill(facts, ...figures(figuresOf(next)));
  }

  return {
    node,
    close: on.close,
    /** @type {(next: Line | undefined, run: Run) => void} */
    update(next, run) {
      show(node, next);
      if (next && next !== line) describe(next, run);
      line = next;
      show(events, next?.step);
      if (!next?.step) return show(progress.node, false);
      const { member: { lane: { sessionId } }, step: { span } } = next;
      remote.want(next.key, () => api.span(sessionId, span.id), span.outcome);
      progress.update();
      if (drawn === remote.value) return;
      drawn = remote.value;
      const { events: list = [], more } = remote.value ?? {};
      fill(events, more && h('p', { class: 'remark' }, t('run.tooLarge')), ...some(list, (event) => eventView(app, sessionId, event), span.kind === 'model'));
    },
  };
}

/**
 * @param {Line} line
 * @returns {(Figure | false)[]}
 */
function figuresOf({ member, step }) {
  const { start, end } = step ?? member;
  const usage = step ? step.span.usage : member.lane.usage;
  const { agent = '' } = member.lane;
  return [
    Boolean(agent) && [t('agent'), agent], [t('run.began'), formatTime(start)], [t('run.time'), formatDuration(end - start)],
    ...(usage ? usageFigures(usage) : []),
    !step && member.children.length > 0 && [t('run.withChildren'), `${t('tokens', { count: formatNumber(tokensOf(member.total)) })} · ${formatCost(member.total.costUsd)}`],
  ];
}

/**
 * Draws the first or the last few of a list, with a button for the rest.
 * @template T
 * @param {T[]} list
 * @param {(item: T) => Child} draw
 * @param {boolean} [last]
 * @returns {Child[]}
 */
function some(list, draw, last) {
  if (list.length <= AT_FIRST) return list.map(draw);
  const [few, rest] = last ? [list.slice(-AT_FIRST), list.slice(0, -AT_FIRST)] : [list.slice(0, AT_FIRST), list.slice(AT_FIRST)];
  const holder = h('div', { class: 'events' });
  holder.append(button(t('run.showRest', { count: rest.length }), () => fill(holder, ...rest.map(draw)), 'link'));
  return last ? [holder, ...few.map(draw)] : [...few.map(draw), holder];
}

/** @type {(title: string, ...body: Child[]) => HTMLElement} */
const part = (title, ...body) => h('div', { class: 'part' }, h('h3', {}, title), ...body);

/**
 * Shows text as the model got it or wrote it, and not as Markdown.
 * @param {App} app
 * @param {string} sessionId
 * @param {LogEvent} event
 * @returns {Child}
 */
function eventView(app, sessionId, event) {
  const { type, data } = event;
  /** @param {Block[]} blocks */
  const content = (blocks, look = '') => {
    const attachments = gallery(app, sessionId);
    attachments.update(imagesOf(blocks));
    return [verbatim(textOf(blocks), look), attachments.node];
  };
  switch (type) {
    case 'user/message':
      return part([data.source === 'user' ? t('message') : t(`source.${/** @type {'goal'} */ (data.source)}`, { name: data.sender }), splitNotice(textOf(data.content)).label].filter(Boolean).join(' · '), ...content(data.content));
    case 'assistant/message':
      return replyView(data.content);
    case 'tool/call':
      return part(t('arguments'), callArguments(data.arguments));
    case 'tool/result':
      return part([t('run.result'), data.code].filter(Boolean).join(' · '), ...content(data.content, 'mono'));
    case 'question/asked':
      return part(known(`question.${data.kind}`, { name: data.name }) ?? '', data.arguments ? callArguments(data.arguments) : verbatim(data.question ?? data.plan ?? ''));
    case 'question/answered':
      return part(t('run.answer'), verbatim([verdictOn(data), data.text].filter(Boolean).join('\n') || t('call.done')));
    case 'output/rejected':
      return noteView({ tone: 'warning', text: t('failure.invalid-output'), detail: data.reason }).node;
    default: {
      const note = noteOf(event);
      return note && noteView(note).node;
    }
  }
}

/** @param {{approve?: boolean, cancelled?: boolean, expired?: boolean}} answer */
function verdictOn({ approve, cancelled, expired }) {
  if (cancelled) return t(expired ? 'run.expired' : 'call.stopped');
  return approve === undefined ? '' : t(approve ? 'call.approved' : 'call.denied');
}

/** @param {Block[]} content */
function replyView(content) {
  const [reasoning, text] = [textOf(content, 'reasoning'), textOf(content)];
  const calls = content.filter(({ type }) => type === 'tool-call');
  return h('div', { class: 'events output' },
    Boolean(reasoning) && part(t('reasoning'), verbatim(reasoning)), Boolean(text) && part(t('reply'), verbatim(text)),
    ...some(calls, ({ name = '', arguments: json = '' }) => part(t('run.calls', { name }), callArguments(json))));
}
