/** @import {Agent, LogEvent, Mode, Offer, Session, Timeline, Upload, UsageReport} from '../types.js' */
import { addressOf, request } from './request.js';

/** For the requests that are made before an account is known, or to learn it. */
const ANYONE = { account: '' };

/** @param {string} id */
const session = (id) => `sessions/${encodeURIComponent(id)}`;

/** @param {Record<string, string | number | undefined>} parameters Empty ones are left out. */
function query(parameters) {
  const text = String(new URLSearchParams(Object.entries(parameters).flatMap(([name, value]) => (value ? [[name, String(value)]] : []))));
  return text && `?${text}`;
}

export const api = {
  /** @type {(proof: {token: string} | {code: string}) => Promise<void>} */
  login: (proof) => request('POST', 'login', proof, ANYONE),
  /** @type {() => Promise<{account: string, tenants?: string[]}>} Only the operator is told of tenants. */
  account: () => request('GET', 'page/account', undefined, ANYONE),
  /** @type {() => Promise<void>} */
  logout: () => request('POST', 'logout', {}, ANYONE),

  /** @returns {Promise<Offer>} */
  async offer() {
    const [{ commands }, { models, defaultModel }, { agents }, limits] = await Promise.all(['commands', 'models', 'agents', 'limits'].map((path) => request('GET', path)));
    return { commands, models, defaultModel, agents, limits };
  },
  /** @type {() => Promise<Agent[]>} */
  agents: async () => (await request('GET', 'agents')).agents,
  /** @type {(name: string, version?: number) => Promise<Agent>} */
  agent: (name, version) => request('GET', `agents/${name}${query({ version })}`),
  /** @type {(groupBy: string[], from: string, to: string) => Promise<UsageReport>} */
  usage: (groupBy, from, to) => request('GET', `usage${query({ groupBy: groupBy.join(), from, to })}`),
  /** @type {(texts: string[]) => Promise<string[]>} */
  markdown: async (texts) => (await request('POST', 'page/markdown', { texts })).html,

  /** @type {(limit: number, filter: {q: string, agent: string, user: string, lastRun?: string}, cursor?: string) => Promise<{sessions: Session[], nextCursor?: string}>} */
  list: (limit, filter, cursor) => request('GET', `sessions${query({ order: 'updated', limit, ...filter, cursor })}`),
  /** @type {(body: {rpcId: string, model?: string, agent?: string}) => Promise<Session>} */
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
  /** @type {(id: string, run?: number) => Promise<Timeline>} */
  timeline: (id, run) => request('GET', `${session(id)}/timeline${query({ run })}`),
  /** @type {(id: string, spanId: string) => Promise<{events: LogEvent[], more: boolean}>} */
  span: (id, spanId) => request('GET', `${session(id)}/spans/${spanId}`),
  /** @type {(id: string, timer: object) => Promise<void>} */
  setTimer: (id, timer) => request('POST', `${session(id)}/timers`, timer),
  /** @type {(id: string, timerId: string) => Promise<void>} */
  removeTimer: (id, timerId) => request('DELETE', `${session(id)}/timers/${timerId}`),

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
  imageUrl: (id, attachmentId) => addressOf(`${session(id)}/attachments/${attachmentId}`),
};
