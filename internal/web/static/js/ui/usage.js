/** @import {App} from '../app.js' */
/** @import {UsageReport, UsageRow} from '../types.js' */
import { formatCost, formatDay } from '../format.js';
import { api } from '../host/api.js';
import { Remote } from '../state/remote.js';
import { NO_USAGE, lastDays, tokensOf } from '../state/usage.js';
import { t } from '../strings.js';
import { chartView } from './chart.js';
import { button, toggles } from './controls.js';
import { fill, h, setText, show } from './dom.js';
import { figures, usageFigures } from './figures.js';
import { progressView } from './remote.js';

/** @typedef {'user' | 'agent' | 'model'} Key */
/** @typedef {'cost' | 'tokens'} Measure */

/** @type {Key[]} */
const KEYS = ['user', 'agent', 'model'];
/** How many rows of the table show at first, and are added by each click. */
const PAGE = 100;
const MINUTE_MS = 60_000;

/**
 * What the account has used: a chart by day, and a table by user, agent and model.
 * @param {App} app
 */
export function usageView(app) {
  /** @type {Remote<UsageReport>[]} */
  const [daily, split] = [0, 1].map(() => new Remote(() => app.renderSoon()));
  let [length, day, keys] = [30, '', KEYS];
  /** @type {Measure | undefined} */
  let chosen;
  /** @param {() => void} change */
  const act = (change) => {
    change();
    app.render();
  };
  const periods = toggles(t('usage.period'), [7, 30, 90], (count) => t('usage.days', { count }), (count) => act(() => ([length, day] = [count, ''])));
  const measures = toggles(t('run.show'), /** @type {Measure[]} */ (['cost', 'tokens']), (name) => t(`usage.${name}`), (name) => act(() => (chosen = name)));
  const grouping = toggles(t('usage.groupBy'), KEYS, (key) => t(key), (key) => act(() => (keys = KEYS.filter((other) => keys.includes(other) !== (other === key)))));
  const [chart, table] = [chartView((name) => act(() => (day = name))), tableView()];
  const [totals, limits, scope] = [h('dl', { class: 'figures totals' }), h('p', { class: 'remark' }), h('h2')];
  const allDays = button(t('usage.allDays'), () => act(() => (day = '')), 'link whole');
  const progress = [daily, split].map(progressView);
  /** @type {UsageReport | undefined} */
  let drawn;

  /** @param {UsageReport} [report] */
  function drawTotals(report) {
    const { total = NO_USAGE, dailyUsd, userDailyUsd } = (drawn = report) ?? {};
    fill(totals, ...figures(usageFigures(total).map(([name, value]) => [name, report ? value : '…'])));
    setText(limits, [t('usage.utc'), dailyUsd && t('usage.limit', { amount: formatCost(dailyUsd) }), userDailyUsd && t('usage.userLimit', { amount: formatCost(userDailyUsd) })].filter(Boolean).join(' '));
  }

  drawTotals();
  return {
    node: h('div', { class: 'sheaf ledger' },
      h('div', { class: 'toolbar' }, periods.node, h('span', { class: 'gap' }), measures.node), totals, h('div', { class: 'plot' }, chart.node, progress[0].node), limits,
      h('div', { class: 'toolbar' }, scope, allDays, h('span', { class: 'gap' }), grouping.node), progress[1].node, table.node),
    update() {
      const days = lastDays(length, Date.now());
      const [from, to, minute] = [days[0], days[length - 1], Math.floor(Date.now() / MINUTE_MS)];
      daily.want(`${from} ${to}`, () => api.usage(['day'], from, to), minute);
      split.want(`${day || from} ${day || to} ${keys}`, () => api.usage(keys, day || from, day || to), minute);
      // Without prices, a chart of cost would be empty.
      const measure = chosen ?? (daily.value?.total.costUsd === 0 ? 'tokens' : 'cost');
      periods.update([length]);
      measures.update([measure]);
      grouping.update(keys);
      for (const view of progress) view.update();
      if (drawn !== daily.value) drawTotals(daily.value);
      setText(scope, day ? formatDay(day) : `${formatDay(from)} – ${formatDay(to)}`);
      show(allDays, day);
      chart.update({ days, rows: daily.value?.rows, measure, day });
      table.update(split.value, keys, measure);
    },
  };
}

/**
 * The cost comes first, so that a phone shows it without scrolling.
 * @param {UsageRow} row
 */
function columnsOf(row) {
  const amounts = usageFigures(row);
  return [...amounts.slice(-1), ...amounts.slice(0, -1)];
}

/** The rows of a report, largest first. */
function tableView() {
  const table = h('table');
  const more = button(t('moreSessions'), () => draw(limit + PAGE), 'more');
  /** @type {{report?: UsageReport, keys: Key[], measure?: Measure}} */
  let shown = { keys: [] };
  let limit = PAGE;

  /** @param {number} count */
  function draw(count) {
    const { report, keys, measure } = shown;
    if (!report) return;
    /** @type {(a: UsageRow, b: UsageRow) => number} */
    const larger = (a, b) => (measure === 'cost' && (b.costUsd ?? 0) - (a.costUsd ?? 0)) || tokensOf(b) - tokensOf(a);
    /** @param {UsageRow} row */
    const amounts = (row) => columnsOf(row).map(([, value]) => h('td', { class: 'amount' }, value));
    const rows = keys.length > 0 ? report.rows.toSorted(larger) : [];
    limit = count;
    show(more, rows.length > limit);
    fill(table,
      h('thead', {}, h('tr', {}, ...(keys.length > 0 ? keys.map((key) => h('th', { scope: 'col' }, t(key))) : [h('td')]), ...columnsOf(NO_USAGE).map(([name]) => h('th', { scope: 'col', class: 'amount' }, name)))),
      h('tbody', {}, ...rows.slice(0, limit).map((row) => h('tr', {}, ...keys.map((key) => h('td', { class: !row[key] && 'nobody', dir: 'auto', title: row[key] }, row[key] || t('usage.none'))), ...amounts(row)))),
      h('tfoot', {}, h('tr', {}, h('th', { scope: 'row', colspan: keys.length || 1 }, t('usage.total')), ...amounts(report.total))));
  }

  const node = h('div', {}, h('div', { class: 'table', tabindex: 0, role: 'group', 'aria-label': t('usage') }, table), more);
  return {
    node,
    /** @type {(report: UsageReport | undefined, keys: Key[], measure: Measure) => void} */
    update(report, keys, measure) {
      show(node, report);
      if (report === shown.report && measure === shown.measure) return;
      const count = shown.report ? limit : PAGE;
      shown = { report, keys, measure };
      draw(count);
    },
  };
}
