import { NEW } from './drafts.js';

/**
 * What the address shows.
 * @typedef {object} Route
 * @property {'chat' | 'run' | 'agents' | 'usage'} screen
 * @property {string} id The open session.
 * @property {string} [agent]
 * @property {number} [number] That of the run or of the agent's version. Without one, it is the latest.
 */

/** @param {string} id */
export const linkTo = (id) => (id === NEW ? '#/' : `#/s/${id}`);

/** @type {(id: string, run?: number) => string} */
export const linkToRun = (id, run) => `#/s/${id}/runs${run ? `/${run}` : ''}`;

/** @type {(name?: string, version?: number) => string} */
export const linkToAgent = (name, version) => ['#/agents', name, version].filter(Boolean).join('/');

export const USAGE_LINK = '#/usage';

/**
 * @param {string} hash
 * @returns {Route}
 */
export function routeOf(hash) {
  const session = /^#\/s\/([\w-]+)(\/runs(?:\/(\d{1,9}))?)?$/.exec(hash);
  if (session) return { screen: session[2] ? 'run' : 'chat', id: session[1], number: Number(session[3]) || undefined };
  const agents = /^#\/agents(?:\/([\w-]+)(?:\/(\d{1,9}))?)?$/.exec(hash);
  if (agents) return { screen: 'agents', id: NEW, agent: agents[1], number: Number(agents[2]) || undefined };
  return { screen: hash === USAGE_LINK ? 'usage' : 'chat', id: NEW };
}
