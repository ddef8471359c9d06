/** @import {UsageRow} from '../types.js' */
/** @import {Measure} from './usage.js' */
import { formatCost, formatCount, formatDay } from '../format.js';
import { NO_USAGE, roundUp, tokensOf } from '../state/usage.js';
import { t } from '../strings.js';
import { fill, h, keyed, setAttribute, styled } from './dom.js';

/** The most lines of the scale, and dates below the bars, that a phone has room for. */
const [LEVELS, DATES] = [4, 4];

/** @typedef {{name: string, share: number, words: string, dated: boolean, chosen: boolean}} Column */

/**
 * A bar for each day. They are radio buttons, so the arrow keys move among them and a screen reader reads each.
 * @param {(day: string) => void} choose
 */
export function chartView(choose) {
  const [scale, columns] = [h('div', { class: 'scale', 'aria-hidden': 'true' }), h('div', { class: 'columns', role: 'radiogroup', 'aria-label': t('usage.byDay') })];
  /** @type {(columns: Column[]) => void} */
  const list = keyed(columns, ({ name }) => name, ({ name }) => {
    const [radio, bar] = [h('input', { type: 'radio', name: 'day', onchange: () => choose(name) }), h('span', { class: 'pillar' })];
    const node = h('div', { class: 'day' }, radio, bar, h('span', { class: 'date', 'aria-hidden': 'true' }, formatDay(name)));
    return {
      node,
      /** @param {Column} column */
      update({ share, words, dated, chosen }) {
        Object.assign(radio, { checked: chosen, title: words, ariaLabel: words });
        setAttribute(node, 'data-dated', dated);
        styled(bar, { height: share ? `max(${100 * share}%, 2px)` : '0' });
      },
    };
  });
  /** @type {unknown[]} */
  let drawn = [];
  return {
    node: h('div', { class: 'chart' }, scale, columns),
    /** @param {{days: string[], rows?: UsageRow[], measure: Measure, day: string}} sight */
    update({ days, rows, measure, day }) {
      const state = [rows, measure, day, days[0]];
      if (state.every((part, i) => part === drawn[i])) return;
      drawn = state;
      const used = days.map((name) => rows?.find((row) => row.day === name) ?? NO_USAGE);
      const values = used.map((usage) => (measure === 'cost' ? (usage.costUsd ?? 0) : tokensOf(usage)));
      const most = Math.max(...values);
      const gap = roundUp(most / LEVELS || 1);
      const levels = Math.ceil(most / gap);
      fill(scale, ...Array.from({ length: levels }, (_, i) =>
        styled(h('span', {}, (measure === 'cost' ? formatCost : formatCount)((i + 1) * gap)), { bottom: `${(100 * (i + 1)) / levels}%` })));
      const every = Math.ceil(days.length / DATES);
      list(days.map((name, i) => ({
        name, share: values[i] && values[i] / (levels * gap), chosen: name === day, dated: (days.length - 1 - i) % every === 0,
        words: `${formatDay(name)}: ${t('tokens', { count: tokensOf(used[i]) })}${used[i].costUsd ? `, ${formatCost(used[i].costUsd)}` : ''}`,
      })));
    },
  };
}
