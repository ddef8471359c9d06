/** @import {Line, Period, Step} from '../state/run.js' */
/** @import {View} from './dom.js' */
/** @import {Icon} from './icons.js' */
import { formatCost, formatCount, formatDuration } from '../format.js';
import { endedBadly, isProblem, nameOf, ticksOf } from '../state/run.js';
import { tokensOf } from '../state/usage.js';
import { known, t } from '../strings.js';
import { fill, h, keyed, setAttribute, setText, styled } from './dom.js';
import { icon } from './icons.js';

/** The height of a line in pixels. Only the lines in sight, and so many more on each side, have elements. */
const HEIGHT = 32;
const SPARE = 10;
/** A session's line has at most this many bars of each kind. */
const SLOTS = 300;
/** The width in pixels that a time on the axis needs. */
const TICK_WIDTH = 72;

/** @type {Record<Step['span']['kind'], Icon>} */
const ICONS = { model: 'thought', tool: 'tool', compaction: 'plan', retry: 'retry', wait: 'clock' };

/** @typedef {{lines: Line[], selected: string, origin: number, period: Period}} Sight */

/**
 * A run's lines, as a tree that the mouse and the arrow keys move through.
 * @param {{select: (key: string) => void, toggle: (line: Line) => void}} on
 */
export function timelineView(on) {
  /** @type {Sight} */
  let sight = { lines: [], selected: '', origin: 0, period: { start: 0, end: 1 } };
  /** The key of the line that the arrow keys are at. */
  let current = '';
  const axis = h('div', { class: 'track' });
  const head = h('div', { class: 'line head', 'aria-hidden': 'true' }, h('div', { class: 'name' }, t('run.step')), axis, ...cells(t('run.time'), t('usage.tokens'), t('usage.cost')));
  const canvas = h('div', { class: 'canvas' });
  const tree = h('div', { class: 'tree', role: 'tree', tabindex: 0, 'aria-label': t('run.timeline'), onscroll: draw, onkeydown: press }, canvas);
  /** @type {(lines: Line[]) => void} */
  const list = keyed(canvas, ({ key }) => key, () => lineView(() => sight.period, on.toggle, choose));
  new ResizeObserver(() => {
    drawAxis();
    // The detail takes its room from the tree, and must not hide the line that it is about.
    if (sight.selected) reveal(sight.lines.find(({ key }) => key === sight.selected));
    draw();
  }).observe(tree);

  /** @param {Line} line */
  function choose({ key }) {
    current = key;
    on.select(key);
  }

  /** @param {Line} [line] */
  function reveal(line) {
    if (line) tree.scrollTop = Math.min(line.index * HEIGHT, Math.max(tree.scrollTop, (line.index + 1) * HEIGHT - tree.clientHeight));
  }

  /** @param {KeyboardEvent} event */
  function press(event) {
    const { lines, selected } = sight;
    const line = lines.find(({ key }) => key === current) ?? lines[0];
    const { index, level, open } = line;
    const page = Math.floor(tree.clientHeight / HEIGHT);
    const parent = lines.findLastIndex((other) => other.index < index && other.level < level);
    const to = { ArrowDown: index + 1, ArrowUp: index - 1, PageDown: index + page, PageUp: index - page, Home: 0, End: Infinity, ArrowLeft: parent, ArrowRight: index + Number(open ?? 0) }[event.key];
    if (event.key === 'Enter' || event.key === ' ') {
      choose(line);
    } else if (to === undefined || event.altKey || event.metaKey) {
      return;
    } else if (event.key === (open ? 'ArrowLeft' : 'ArrowRight') && open !== undefined) {
      on.toggle(line);
    } else {
      const next = lines[Math.max(0, Math.min(to, lines.length - 1))];
      current = next.key;
      reveal(next);
      if (selected) choose(next);
      else draw();
    }
    event.preventDefault();
  }

  function draw() {
    const first = Math.max(Math.floor(tree.scrollTop / HEIGHT) - SPARE, 0);
    const visible = sight.lines.slice(first, first + Math.ceil(tree.clientHeight / HEIGHT) + 2 * SPARE);
    const at = visible.find(({ key }) => key === (current || sight.lines[0].key));
    list(visible);
    visible.forEach((line, i) => {
      setAttribute(canvas.children[i], 'aria-selected', String(line.key === sight.selected));
      setAttribute(canvas.children[i], 'data-current', line === at);
    });
    setAttribute(tree, 'aria-activedescendant', at && idOf(at));
  }

  function drawAxis() {
    const { origin, period } = sight;
    const since = { start: period.start - origin, end: period.end - origin };
    // A time at the very end would be cut off.
    const room = (/** @type {number} */ at) => ((since.end - at) / (since.end - since.start)) * axis.clientWidth > TICK_WIDTH * 0.7;
    const ticks = ticksOf(since, Math.max(Math.floor(axis.clientWidth / TICK_WIDTH), 2)).filter(room);
    fill(axis, ...ticks.map((at) => styled(h('span', { class: 'tick' }, at ? formatDuration(at) : '0'), { left: percent(at, since) })));
  }

  return {
    node: styled(h('div', { class: 'timeline' }, head, tree), { '--height': `${HEIGHT}px` }),
    focus: () => tree.focus(),
    /** @param {Sight} next */
    update(next) {
      if (next.lines === sight.lines) return;
      sight = next;
      styled(canvas, { height: `${next.lines.length * HEIGHT}px` });
      drawAxis();
      draw();
    },
  };
}

/** @param {Line} line */
const idOf = ({ index }) => `line-${index}`;

/** @type {(at: number, period: Period) => string} */
const percent = (at, { start, end }) => `${(100 * (at - start)) / (end - start)}%`;

/** @param {string[]} texts Time, tokens and cost. */
const cells = (...texts) => texts.map((text) => h('div', { class: 'cell' }, text));

/**
 * @param {() => Period} period
 * @param {(line: Line) => void} toggle
 * @param {(line: Line) => void} choose
 * @returns {View<Line>}
 */
function lineView(period, toggle, choose) {
  /** @type {Line} */
  let line;
  const twist = h('span', { class: 'twist', 'data-repeats': true }, icon('next'));
  const [label, track, numbers] = [h('span', { class: 'label', dir: 'auto' }), h('div', { class: 'track' }), cells('', '', '')];
  const marks = [h('span', { class: 'symbol' }), h('span', { class: 'mark' })];
  const node = h('div', { class: 'line', role: 'treeitem' }, h('div', { class: 'name' }, twist, marks[0], label, marks[1]), track, ...numbers);
  node.addEventListener('click', ({ target }) => (line.open !== undefined && twist.contains(/** @type {Node} */ (target)) ? toggle(line) : choose(line)));
  return {
    node,
    update(next) {
      line = next;
      const { member, step, level, open, index } = line;
      const { start, end } = step ?? member;
      const usage = step ? step.span.usage : member.total;
      const name = step ? nameOf(step.span) : member.lane.title || t('untitled');
      const remark = remarkOn(line);
      const attributes = { id: idOf(line), 'aria-level': level, 'aria-expanded': open?.toString(), 'data-kind': step?.span.kind ?? 'session', 'data-tone': toneOf(line) };
      for (const [attribute, value] of Object.entries(attributes)) setAttribute(node, attribute, value);
      styled(node, { top: `${index * HEIGHT}px`, '--level': String(level - 1) });
      label.title = [name, remark].filter(Boolean).join(' · ');
      // A click that has begun on a line must survive the next reading, so only what takes no pointer events is replaced.
      fill(marks[0], icon(step ? ICONS[step.span.kind] : 'agent'));
      setText(label, name);
      fill(marks[1], remark && h('span', { class: 'unseen' }, remark), remark ? icon(toneOf(line) === 'live' ? 'dot' : 'alert') : '');
      fill(track, ...bars(step ? [step] : member.steps, period()));
      const tokens = usage ? tokensOf(usage) : 0;
      [formatDuration(end - start), tokens ? formatCount(tokens) : '', tokens ? formatCost(usage?.costUsd) : ''].forEach((text, i) => setText(numbers[i], text));
    },
  };
}

/**
 * Says what is unusual about a line, if anything is.
 * @param {Line} line
 */
function remarkOn({ member: { lane, troubled }, step }) {
  if (!step) return lane.deleted ? t('run.deleted') : endedBadly(lane) ? known(`ending.${lane.reason}`) : troubled ? t('run.problems') : '';
  const { outcome, omissions } = step.span;
  if (outcome !== 'done') return t(`outcome.${outcome ?? 'open'}`);
  return omissions ? t('run.leftOut') : '';
}

/** @param {Line} line */
function toneOf({ member: { lane, troubled }, step }) {
  if (step ? step.span.outcome === 'failed' : lane.reason === 'error') return 'error';
  if (step && !step.span.outcome) return 'live';
  return (step ? isProblem(step.span) : troubled || lane.deleted) && 'warning';
}

/**
 * Returns the bars of the steps within a period, but for those that another would hide.
 * @param {Step[]} steps
 * @param {Period} period
 */
function bars(steps, period) {
  const slot = (period.end - period.start) / SLOTS;
  /** @type {Map<string, number>} Where the bars of each look have got to. */
  const reached = new Map();
  return steps.flatMap(({ span: { kind, outcome = 'open' }, start, end }) => {
    const look = `bar ${kind} ${outcome}`;
    if (end < period.start || start > period.end || end < (reached.get(look) ?? -Infinity)) return [];
    reached.set(look, end + slot);
    const [from, to] = [Math.max(start, period.start), Math.min(end, period.end)];
    return styled(h('span', { class: look }), { '--from': percent(from, period), '--to': percent(to, period) });
  });
}
