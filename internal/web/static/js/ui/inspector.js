/** @import {App} from '../app.js' */
/** @import {Lens, Line, Member, Period} from '../state/run.js' */
import { formatDuration, formatNumber, formatTime } from '../format.js';
import { api } from '../host/api.js';
import { isMissing } from '../host/request.js';
import { Remote } from '../state/remote.js';
import { linkToRun } from '../state/route.js';
import { Run } from '../state/run.js';
import { t } from '../strings.js';
import { button, iconButton, toggles } from './controls.js';
import { detailView } from './detail.js';
import { fill, h, setAttribute, setText, show } from './dom.js';
import { figures, usageFigures } from './figures.js';
import { progressView } from './remote.js';
import { timelineView } from './timeline.js';

/**
 * One run of the open session: its totals, its tree of agents on a timeline, and the step that is open.
 * @param {App} app
 */
export function inspectorView(app) {
  const { id } = app;
  /** @type {Remote<Run>} */
  const remote = new Remote(() => app.renderSoon());
  /** @type {Lens} */
  let lens = 'steps';
  /** @type {Map<string, boolean>} The sessions that the reader has folded or unfolded. */
  const folds = new Map();
  let unfolded = false;
  let selected = '';
  /** @type {Period | undefined} */
  let zoom;
  /** @type {Run | undefined} */
  let shown;
  /** @type {Line[]} */
  let lines = [];

  /** @param {() => void} change */
  const act = (change) => {
    change();
    arrange();
    app.render();
  };
  const lenses = toggles(t('run.show'), /** @type {Lens[]} */ (['steps', 'agents', 'problems']), (name) => t(`run.${name}`), (name) => act(() => {
    lens = name;
    folds.clear();
  }));
  const timeline = timelineView({
    select: (key) => act(() => (selected = key)),
    toggle: ({ key, open }) => act(() => folds.set(key, !open)),
  });
  const detail = detailView(app, {
    zoom: (period) => act(() => (zoom = period)),
    close() {
      timeline.focus();
      act(() => (selected = ''));
    },
  });
  const whole = button(t('run.whole'), () => act(() => (zoom = undefined)), 'link whole');
  const [summary, progress] = [summaryView(id), progressView(remote)];
  const remark = h('p', { class: 'remark' });
  const body = h('div', { class: 'run' }, summary.node, h('div', { class: 'toolbar' }, lenses.node, remark, whole), timeline.node, detail.node);
  const node = h('section', { class: 'inspector', 'aria-label': t('inspector') }, progress.node, body);
  node.addEventListener('keydown', ({ key }) => key === 'Escape' && selected && detail.close());

  /** @param {Member} member */
  function isOpen(member) {
    return folds.get(member.lane.sessionId) ?? (unfolded || lens !== 'steps' || member === shown?.top);
  }

  function arrange() {
    lines = shown?.lines(lens, isOpen) ?? [];
  }

  /** @param {Run} run */
  function take(run) {
    if (run.timeline.run !== shown?.timeline.run) {
      [selected, zoom, unfolded] = ['', undefined, run.small];
      folds.clear();
    }
    shown = run;
    summary.update(run);
    arrange();
  }

  function read() {
    const { number } = app.route;
    const { reason, later } = remote.value?.timeline ?? {};
    // No event of this session tells of its children's steps, so a run that goes on is read again and again.
    const live = remote.value && !reason && !document.hidden;
    // The latest run stays in sight when another begins.
    const load = async () => new Run(await api.timeline(id, number ?? remote.value?.timeline.run));
    remote.want(String(number), load, live ? Date.now() : later || app.conversation?.seq);
  }

  return {
    node,
    update() {
      read();
      const run = remote.value;
      progress.update(isMissing(remote.error) ? t(app.route.number ? 'run.missing' : 'run.none') : undefined);
      show(body, run);
      if (!run) return;
      if (run !== shown) take(run);
      lenses.update([lens]);
      show(whole, zoom);
      const { unlisted } = run.counts;
      setText(remark, unlisted ? t('run.unlisted', { count: unlisted }) : lens === 'problems' && !run.top.troubled ? t('run.noProblems') : '');
      detail.update(lines.find(({ key }) => key === selected), run);
      timeline.update({ lines, selected, origin: run.start, period: zoom ?? run });
    },
  };
}

/**
 * Which run it is, how it ended, and its totals as the host gives them.
 * @param {string} id
 */
function summaryView(id) {
  let number = 0;
  const [earlier, later] = /** @type {const} */ ([['previous', -1], ['next', 1]]).map(([name, step]) =>
    iconButton(name, t(`run.${name}`), () => (location.hash = linkToRun(id, number + step))));
  const [heading, state, began, totals] = [h('h2'), h('span', { class: 'tag' }), h('small'), h('dl', { class: 'figures totals' })];
  return {
    node: h('div', { class: 'overview' }, h('div', { class: 'toolbar' }, heading, state, began, earlier, later), totals),
    /** @param {Run} run */
    update({ timeline, counts, start, end }) {
      number = timeline.run;
      setText(heading, t('run.number', { number }));
      setText(state, timeline.reason ? t(`ending.${timeline.reason}`) : t('run.live'));
      setAttribute(state, 'data-reason', timeline.reason);
      setText(began, formatTime(start));
      [earlier.disabled, later.disabled] = [!timeline.earlier, !timeline.later];
      fill(totals, ...figures([
        [t('run.time'), formatDuration(end - start)], [t('run.agents'), formatNumber(timeline.lanes.length)],
        [t('run.modelCalls'), formatNumber(counts.model)], [t('run.toolCalls'), formatNumber(counts.tool)], ...usageFigures(timeline.usage),
      ]));
    },
  };
}
