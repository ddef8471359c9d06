/** @import {LogEvent, Mode, Offer, Session, Upload} from '../types.js' */
import { request } from './request.js';

/** For the requests that are made before an account is known, or to learn it. */
const ANYONE = { account: '' };

/** @param {string} id */
const session = (id) => `sessions/${encodeURIComponent(id)}`;

export const api = {
  /** @type {(proof: {token: string} | {code: string}) => Promise<void>} */
  login: (proof) => request('POST', 'login', proof, ANYONE),
  /** @type {() => Promise<string>} */
  account: async () => (await request('GET', 'page/account', undefined, ANYONE)).account,
  /** @type {() => Promise<void>} */
  logout: () => request('POST', 'logout', {}),

  /** @returns {Promise<Offer>} */
  async offer() {
    const [{ commands }, { models, defaultModel }, limits] = await Promise.all(['commands', 'models', 'limits'].map((path) => request('GET', path)));
    return { commands, models, defaultModel, limits };
  },
  /** @type {(texts: string[]) => Promise<string[]>} */
  markdown: async (texts) => (await request('POST', 'page/markdown', { texts })).html,

  /** @type {(limit: number, q: string, cursor?: string) => Promise<{sessions: Session[], nextCursor?: string}>} */
  list: (limit, q, cursor = '') => request('GET', `sessions?${new URLSearchParams({ order: 'updated', limit: String(limit), q, cursor })}`),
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
  /** @type {(id: string) => Promise<Session>} */
  retry: (id) => request('POST', `${session(id)}/retry`, {}),

  /** @type {(id: string, body: {rpcId: string, mode: Mode, content: object[]}, silenceMs?: number) => Promise<{seq: number}>} */
  prompt: (id, body, silenceMs) => request('POST', `${session(id)}/prompt`, body, { silenceMs }),
  /** @type {(id: string, body: {rpcId?: string, line: string, images: Upload[], files?: Upload[]}) => Promise<{kind: string, text: string, reason?: string}>} */
  command: (id, body) => request('POST', `${session(id)}/commands?detach=true`, body),
  /** @type {(id: string, messageId: string, change: {text?: string, mode?: Mode}) => Promise<void>} */
  edit: (id, messageId, change) => request('PATCH', `${session(id)}/inbox/${messageId}`, change),
  /** @type {(id: string, messageId: string) => Promise<void>} */
  remove: (id, messageId) => request('DELETE', `${session(id)}/inbox/${messageId}`),
  /** @type {(id: string, questionId: string, answer: object) => Promise<void>} */
  answer: (id, questionId, answer) => request('POST', `${session(id)}/questions/${questionId}`, answer),

  /** @type {(id: string, attachmentId: string) => string} */
  imageUrl: (id, attachmentId) => `v1/${session(id)}/attachments/${attachmentId}`,
};
