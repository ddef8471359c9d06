/** @import {App} from '../app.js' */
import { t } from '../strings.js';
import { iconButton } from './controls.js';
import { h, setAttribute, setText, show } from './dom.js';
import { icon } from './icons.js';

/** @param {App} app */
export function goalView(app) {
  const [phase, objective, detail] = [h('span', { class: 'tag' }), h('p', { class: 'text', dir: 'auto' }), h('small')];
  const pause = iconButton('pause', t('goal.pause'), () => app.run('/goal pause'));
  const resume = iconButton('play', t('goal.resume'), () => app.run('/goal resume'));
  const actions = h('div', { class: 'row-actions' }, pause, resume, iconButton('close', t('goal.clear'), () => app.run('/goal clear')));
  const node = h('section', { class: 'goal', 'aria-label': t('goal') }, icon('goal'), h('div', { class: 'body' }, objective, detail), phase, actions);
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
      setText(detail, [goal.rounds > 0 && t('goal.round', { count: goal.rounds }), goal.blockedReason].filter(Boolean).join(' · '));
      show(pause, goal.phase === 'active');
      show(resume, goal.phase === 'paused' || goal.phase === 'blocked');
    },
  };
}
