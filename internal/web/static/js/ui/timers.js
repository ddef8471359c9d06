/** @import {App} from '../app.js' */
/** @import {Timer} from '../types.js' */
/** @import {View} from './dom.js' */
import { formatMoment } from '../format.js';
import { api } from '../host/api.js';
import { newId } from '../state/message.js';
import { linkTo } from '../state/route.js';
import { t } from '../strings.js';
import { iconButton, labelled, toggles } from './controls.js';
import { confirm, form } from './dialogs.js';
import { fill, h, keyed, setText, show } from './dom.js';

/**
 * The open session's timers, the next to fire first.
 * @param {App} app
 */
export function timersView(app) {
  const [count, rows] = [h('span', { class: 'count' }), h('ul', { tabindex: 0 })];
  const node = h('section', { class: 'dock timers', 'aria-label': t('timers') }, h('h2', {}, t('timers'), count), rows);
  /** @type {(timers: Timer[]) => void} */
  const list = keyed(rows, ({ timerId }) => `${app.id} ${timerId}`, () => timerView(app, app.id));
  return {
    node,
    update() {
      const timers = app.conversation?.timers ?? [];
      list(timers.toSorted((a, b) => Date.parse(a.nextAt) - Date.parse(b.nextAt)));
      setText(count, String(timers.length));
      show(node, timers.length);
    },
  };
}

/**
 * @param {App} app
 * @param {string} sessionId
 * @returns {View<Timer>}
 */
function timerView(app, sessionId) {
  /** @type {Timer} */
  let timer;
  const [label, when] = [h('p', { class: 'text', dir: 'auto' }), h('small')];
  const remove = iconButton('trash', t('timer.remove'), () => {
    const { timerId } = timer;
    confirm(t('timer.remove'), t('timer.warning', { label: label.textContent ?? '' }), t('remove'), () => app.attempt(api.removeTimer(sessionId, timerId)));
  });
  return {
    node: h('li', { class: 'waiting' }, h('div', { class: 'body' }, label, when), h('div', { class: 'row-actions' }, remove)),
    update(next) {
      timer = next;
      const { nextAt, cron, timezone = 'UTC', fresh, byModel, lastSessionId } = timer;
      const facts = [formatMoment(nextAt), cron && t('timer.repeats', { cron, timezone }), fresh && t('timer.fresh'), byModel && t('timer.byModel')];
      setText(label, timer.label || t('untitled'));
      fill(when, facts.filter(Boolean).join(' · '), ' ', lastSessionId && h('a', { href: linkTo(lastSessionId) }, t('timer.last')));
    },
  };
}

/**
 * Asks for a message and a time, and sets the timer.
 * @param {string} sessionId
 */
export function askTimer(sessionId) {
  const { timeZone: timezone } = Intl.DateTimeFormat().resolvedOptions();
  const text = h('textarea', { class: 'field', rows: 2, required: true, dir: 'auto' });
  // The host fires a timer at once if its time has passed, which here would be a slip of the hand.
  const localNow = new Date(Date.now() - new Date().getTimezoneOffset() * 60_000).toJSON().slice(0, 16);
  const at = h('input', { class: 'field', type: 'datetime-local', required: true, min: localNow });
  const cron = h('input', { class: 'field mono', required: true, placeholder: '0 9 * * 1-5' });
  const fresh = h('input', { type: 'checkbox' });
  const [once, repeating] = [labelled(t('timer.at'), at), labelled(t('timer.cron', { timezone }), cron)];
  const kinds = toggles(t('timer.kind'), /** @type {const} */ (['once', 'repeating']), (kind) => t(`timer.${kind}`), choose);

  /** @param {'once' | 'repeating'} kind */
  function choose(kind) {
    kinds.update([kind]);
    [at.disabled, cron.disabled] = [kind !== 'once', kind === 'once'];
    show(once, !at.disabled);
    show(repeating, !cron.disabled);
  }

  choose('once');
  // A second try of the same timer goes under the same rpcId, in case only the answer to the first was lost.
  let last = { timer: '', rpcId: '' };
  const fields = h('div', { class: 'fields' }, labelled(t('message'), text), kinds.node, once, repeating, h('label', { class: 'check' }, fresh, t('timer.fresh')));
  form({ title: t('timer.set'), action: t('save'), look: 'primary' }, fields, () => {
    const timer = { content: [{ type: 'text', text: text.value }], fresh: fresh.checked, ...(at.disabled ? { cron: cron.value.trim(), timezone } : { at: new Date(at.value).toJSON() }) };
    if (last.timer !== JSON.stringify(timer)) last = { timer: JSON.stringify(timer), rpcId: newId() };
    return api.setTimer(sessionId, { rpcId: last.rpcId, ...timer });
  });
}
