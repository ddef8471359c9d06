/** @import {App} from '../app.js' */
/** @import {Agent} from '../types.js' */
import { api } from '../host/api.js';
import { isMissing } from '../host/request.js';
import { diff } from '../state/diff.js';
import { Remote } from '../state/remote.js';
import { linkToAgent } from '../state/route.js';
import { t } from '../strings.js';
import { button, toggles, verbatim } from './controls.js';
import { fill, h, setAttribute, setText, show } from './dom.js';
import { icon } from './icons.js';
import { progressView } from './remote.js';

/** How many of the latest versions have a link. */
const LINKED = 200;

/** The parts of a definition, in the order in which they show. */
const FIELDS = /** @type {const} */ (['title', 'description', 'model', 'system', 'allowedTools', 'visibleTools', 'tools', 'subagents', 'outputSchema', 'maxSteps', 'questionTimeoutSeconds', 'metadata']);

/**
 * The account's agents or, if the address names one, that agent's versions.
 * @param {App} app
 */
export function agentsView(app) {
  const name = app.route.agent;
  return name ? versionsView(app, name) : catalogueView(app);
}

/** @param {App} app */
function catalogueView(app) {
  /** @type {Remote<Agent[]>} */
  const remote = new Remote(() => app.renderSoon());
  const [list, progress, empty] = [h('ul', { class: 'cards' }), progressView(remote), h('p', { class: 'progress' }, t('agents.none'))];
  /** @type {Agent[] | undefined} */
  let drawn;
  return {
    node: h('div', { class: 'sheaf' }, progress.node, empty, list),
    update() {
      remote.want('', () => app.readAgents());
      progress.update();
      show(empty, remote.value?.length === 0);
      if (drawn !== remote.value) fill(list, ...(remote.value ?? []).map(cardOf));
      drawn = remote.value;
    },
  };
}

/** @param {Agent} agent */
function cardOf({ name, title, version, description, system, model, configured }) {
  return h('li', {}, h('a', { href: linkToAgent(name) },
    h('h2', {}, icon('agent'), h('span', { dir: 'auto' }, title || name), h('span', { class: 'tag' }, `v${version}`)),
    h('p', { dir: 'auto' }, (description || system || '').slice(0, 300)),
    h('small', {}, [title && name, model ?? t('agents.defaultModel'), configured && t('agents.configured')].filter(Boolean).join(' · '))));
}

/**
 * Reads a version with the one before it. Versions count on after a delete, so that one may be gone.
 * @param {string} name
 * @param {number} [version]
 */
async function readVersion(name, version) {
  const latest = await api.agent(name);
  const agent = version && version !== latest.version ? await api.agent(name, version) : latest;
  const before = agent.version > 1 ? await api.agent(name, agent.version - 1).catch((error) => (isMissing(error) ? undefined : Promise.reject(error))) : undefined;
  return { agent, before, latest: latest.version };
}

/**
 * @param {App} app
 * @param {string} name
 */
function versionsView(app, name) {
  /** @type {Remote<Awaited<ReturnType<typeof readVersion>>>} */
  const remote = new Remote(() => app.renderSoon());
  let comparing = true;
  /** @type {unknown} */
  let drawn;
  const [versions, progress, fields] = [h('ul', { class: 'versions', 'aria-label': t('agents.versions') }), progressView(remote), h('div', { class: 'events' })];
  const compare = toggles(t('run.show'), ['changes'], () => t('agents.changes'), () => {
    [comparing, drawn] = [!comparing, undefined];
    app.render();
  });
  const [heading, start] = [h('h2'), button('', begin, 'primary start')];
  const definition = h('div', {}, h('div', { class: 'toolbar' }, heading, h('span', { class: 'gap' }), compare.node, start), fields);

  /** A session of the latest version takes up those that follow. One of an older version stays with it. */
  function begin() {
    const { agent, latest } = remote.value ?? {};
    app.startWith(agent?.version === latest ? name : `${name}@${agent?.version}`);
  }

  /** @param {NonNullable<typeof remote.value>} read */
  function draw({ agent, before, latest }) {
    if (versions.firstElementChild?.getAttribute('data-version') !== String(latest)) {
      const numbers = Array.from({ length: Math.min(latest, LINKED) }, (_, i) => latest - i);
      fill(versions, ...numbers.map((n) => h('li', { 'data-version': n }, h('a', { href: linkToAgent(name, n) }, `v${n}`, n === latest && h('small', {}, t('agents.latest'))))));
    }
    setText(heading, t('agents.version', { version: agent.version }));
    setText(start, agent.version === latest ? t('newSession') : t('agents.pinned', { version: agent.version }));
    show(compare.node, before);
    compare.update(comparing ? ['changes'] : []);
    const base = (comparing && before) || agent;
    fill(fields, ...FIELDS.map((field) => fieldView(t(`agent.${field}`), textOf(base[field]), textOf(agent[field]))));
  }

  return {
    node: h('div', { class: 'sheaf definition' }, versions, h('div', {}, progress.node, definition)),
    update() {
      const { number } = app.route;
      remote.want(String(number), () => readVersion(name, number));
      progress.update(isMissing(remote.error) ? t('agents.missing') : undefined);
      show(definition, remote.value);
      if (remote.value && remote.value !== drawn) draw(remote.value);
      drawn = remote.value;
      const open = linkToAgent(name, number ?? remote.value?.latest);
      for (const link of versions.querySelectorAll('a')) setAttribute(link, 'aria-current', link.hash === open && 'true');
    },
  };
}

/**
 * Writes any part of a definition as lines, so that one comparison serves for all.
 * @param {unknown} value
 * @returns {string}
 */
function textOf(value = '') {
  if (Array.isArray(value)) return value.map((item) => textOf(item)).join('\n');
  return typeof value === 'object' ? JSON.stringify(value, null, 2) : String(value);
}

/**
 * @param {string} title
 * @param {string} before
 * @param {string} after
 */
function fieldView(title, before, after) {
  if (before === after) return Boolean(after) && h('div', { class: 'part' }, h('h3', {}, title), verbatim(after));
  const lines = diff(before, after).map(({ change, text }) => h(change === 'added' ? 'ins' : change === 'removed' ? 'del' : 'span', { dir: 'auto' }, text || '\n'));
  return h('div', { class: 'part changed' }, h('h3', {}, title, h('span', { class: 'tag' }, t('agents.changed'))), h('div', { class: 'verbatim diff' }, ...lines));
}
