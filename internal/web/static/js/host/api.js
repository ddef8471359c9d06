/** @import {LogEvent, Mode, Offer, Session, Upload} from '../types.js' */
import { t } from '../strings.js';

/** The host's answer that it did not do something. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {{code?: string, detail?: string}} problem
   * @param {number} [retryAfter] In seconds.
   */
  constructor(status, problem, retryAfter = 0) {
    super(problem.detail ?? t('hostStatus', { status }));
    this.status = status;
    this.code = problem.code;
    this.retryAfter = retryAfter;
  }

  /** Whether the same request would be refused again. */
  get final() {
    return this.status < 500 && ![401, 408, 429].includes(this.status);
  }
}

/**
 * Words a failed request for the user.
 * @param {unknown} error
 */
export function explain(error) {
  return error instanceof Refusal ? error.message : t('unreachable');
}

/**
 * Returns how many milliseconds to wait before another attempt.
 * @param {number} attempt Counts from 0.
 * @param {unknown} [error]
 */
export function backoff(attempt, error) {
  const asked = error instanceof Refusal ? error.retryAfter * 1000 : 0;
  return Math.max(asked, Math.min(200 * 1.6 ** attempt, 5000) * (0.75 + Math.random() / 2));
}

/** Fires "signedout" whenever the host does not take the cookie, and "signedin" when it has set one. */
export const auth = new EventTarget();

/**
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<any>}
 */
async function request(method, path, body) {
  const response = await fetch(`v1/${path}`, { method, headers: body && { 'Content-Type': 'application/json' }, body: body && JSON.stringify(body) });
  if (response.ok) return response.status === 204 ? undefined : response.json();
  if (response.status === 401) auth.dispatchEvent(new Event('signedout'));
  // A proxy's error page is not JSON.
  const problem = await response.json().catch(() => ({}));
  throw new Refusal(response.status, problem, Number(response.headers.get('Retry-After')) || 0);
}

/** @param {string} id */
const session = (id) => `sessions/${encodeURIComponent(id)}`;

export const api = {
  /** @type {(proof: {token: string} | {code: string}) => Promise<void>} */
  login: (proof) => request('POST', 'login', proof).then(() => void auth.dispatchEvent(new Event('signedin'))),
  /** @type {() => Promise<void>} */
  logout: () => request('POST', 'logout', {}),

  /** @returns {Promise<Offer>} */
  async offer() {
    const [{ commands }, { models, defaultModel }, limits] = await Promise.all(['commands', 'models', 'limits'].map((path) => request('GET', path)));
    return { commands, models, defaultModel, limits };
  },
  /** @type {(texts: string[]) => Promise<string[]>} */
  markdown: async (texts) => (await request('POST', 'page/markdown', { texts })).html,

  /** @type {(limit: number, cursor?: string) => Promise<{sessions: Session[], nextCursor?: string}>} */
  list: (limit, cursor) => request('GET', `sessions?limit=${limit}${cursor ? `&cursor=${encodeURIComponent(cursor)}` : ''}`),
  /** @type {(body: {rpcId: string, model?: string}) => Promise<Session>} */
  create: (body) => request('POST', 'sessions', body),
  /** @type {(id: string) => Promise<Session>} */
  session: (id) => request('GET', session(id)),
  /** @type {(id: string) => Promise<Session[]>} */
  subagents: async (id) => (await request('GET', `${session(id)}/subagents`)).subagents,
  /** @type {(id: string, before: number, limit: number) => Promise<LogEvent[]>} */
  events: async (id, before, limit) => (await request('GET', `${session(id)}/events?before=${before}&limit=${limit}`)).events,
  /** @type {(id: string, title: string) => Promise<Session>} */
  rename: (id, title) => request('PATCH', session(id), { title }),
  /** @type {(id: string, seq?: number) => Promise<Session>} */
  fork: (id, seq) => request('POST', `${session(id)}/fork`, { seq }),
  /** @type {(id: string) => Promise<void>} */
  delete: (id) => request('DELETE', session(id)),
  /** @type {(id: string) => Promise<void>} */
  stop: (id) => request('POST', `${session(id)}/cancel`, { descendants: true }),

  /** @type {(id: string, body: {rpcId: string, mode: Mode, content: object[]}) => Promise<{seq: number}>} */
  prompt: (id, body) => request('POST', `${session(id)}/prompt`, body),
  /** @type {(id: string, body: {rpcId?: string, line: string, images: Upload[]}) => Promise<{kind: string, text: string}>} */
  command: (id, body) => request('POST', `${session(id)}/commands`, body),
  /** @type {(id: string, messageId: string, change: {text?: string, mode?: Mode}) => Promise<void>} */
  edit: (id, messageId, change) => request('PATCH', `${session(id)}/inbox/${messageId}`, change),
  /** @type {(id: string, messageId: string) => Promise<void>} */
  remove: (id, messageId) => request('DELETE', `${session(id)}/inbox/${messageId}`),
  /** @type {(id: string, questionId: string, answer: object) => Promise<void>} */
  answer: (id, questionId, answer) => request('POST', `${session(id)}/questions/${questionId}`, answer),

  /** @type {(id: string, attachmentId: string) => string} */
  imageUrl: (id, attachmentId) => `v1/${session(id)}/attachments/${attachmentId}`,
};
