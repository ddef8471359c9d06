/** @import {App} from '../app.js' */
/** @import {Agent} from '../types.js' */
import { t } from '../strings.js';
import { iconButton, toggles } from './controls.js';
import { fill, h, setAttribute, show } from './dom.js';

/** A search waits this long for the next key, since the host looks through every title. */
const TYPING_MS = 150;

/**
 * The search field, and the filters below it. Putting the filters away clears them, so none works unseen.
 * @param {App} app
 */
export function filtersView(app) {
  let typing = 0;
  /** @type {'failed' | 'waiting' | undefined} */
  let state;
  const soon = () => {
    clearTimeout(typing);
    typing = setTimeout(apply, TYPING_MS);
  };
  const search = h('input', { type: 'search', class: 'field search', placeholder: t('search'), 'aria-label': t('search'), oninput: soon });
  const user = h('input', { type: 'search', class: 'field user', placeholder: t('filter.user'), 'aria-label': t('user'), oninput: soon });
  const agent = h('select', { class: 'field', 'aria-label': t('agent'), onchange: apply });
  const states = toggles(t('filter.state'), /** @type {const} */ (['failed', 'waiting']), (name) => t(`filter.${name}`), (name) => {
    state = state === name ? undefined : name;
    return apply();
  });
  const panel = h('div', { class: 'filters', hidden: true }, agent, user, states.node);
  const opener = iconButton('filter', t('filter'), toggle);
  setAttribute(opener, 'aria-expanded', 'false');

  function apply() {
    states.update([state]);
    void app.attempt(app.directory.search({ title: search.value, agent: agent.value, user: user.value, state }));
    app.render();
  }

  function toggle() {
    const open = panel.hidden;
    show(panel, open);
    setAttribute(opener, 'aria-expanded', String(open));
    [agent.value, user.value, state] = ['', '', undefined];
    if (open) void app.attempt(app.readAgents());
    else apply();
  }

  /** @type {Agent[] | undefined} */
  let listed;
  return {
    node: h('div', { class: 'finder' }, search, opener, panel),
    update() {
      const agents = app.composer.offer?.agents;
      if (agents === listed) return;
      listed = agents;
      const { value } = agent;
      // An agent that has been deleted meanwhile stays in the list while it is the filter.
      const names = new Set(['', ...(agents ?? []).map(({ name }) => name), value]);
      fill(agent, ...[...names].map((name) => h('option', { value: name, selected: name === value }, name || t('filter.anyAgent'))));
    },
  };
}
