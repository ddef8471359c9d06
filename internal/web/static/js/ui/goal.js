/** @import {App} from '../app.js' */
import { t } from '../strings.js';
import { brief, button, iconButton } from './controls.js';
import { fill, h, setAttribute, setText, show } from './dom.js';
import { icon } from './icons.js';

/** @param {App} app */
export function goalView(app) {
  const [phase, objective, detail] = [h('span', { class: 'tag' }), h('p', { class: 'text', dir: 'auto' }), h('small')];
  const pause = iconButton('pause', t('goal.pause'), () => app.run('/goal pause'));
  const resume = iconButton('play', t('goal.resume'), () => app.run('/goal resume'));
  const actions = h('div', { class: 'row-actions' }, pause, resume, iconButton('close', t('goal.clear'), () => app.run('/goal clear')));
  const finishing = h('p', { class: 'trouble' }, t('goal.finishing'), ' ', button(t('stop'), () => app.stop(), 'link'));
  const reason = h('div', { class: 'reason' });
  const node = h('section', { class: 'goal', 'aria-label': t('goal') }, icon('goal'), h('div', { class: 'body' }, objective, detail), phase, actions, finishing, reason);
  let shownReason = '';
  return {
    node,
    update() {
      const goal = app.conversation?.goal;
      show(node, goal);
      if (!goal) return;
      setAttribute(node, 'data-phase', goal.phase);
      setText(phase, t(`phase.${goal.phase}`));
      setText(objective, goal.objective.slice(0, 400));
      setAttribute(objective, 'title', goal.objective.slice(0, 2000));
      setText(detail, goal.rounds > 0 ? t('goal.round', { count: goal.rounds }) : '');
      const { blockedReason = '' } = goal;
      if (blockedReason !== shownReason) fill(reason, brief(blockedReason));
      shownReason = blockedReason;
      show(reason, blockedReason);
      show(finishing, goal.phase === 'paused' && app.conversation?.inRound);
      show(pause, goal.phase === 'active');
      show(resume, goal.phase === 'paused' || goal.phase === 'blocked');
    },
  };
}
