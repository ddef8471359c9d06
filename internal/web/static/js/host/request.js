import { explainCode, t } from '../strings.js';

/** The host sends something every 15 seconds, even while it works on a slow answer. */
export const SILENCE_MS = 25_000;

/** A limit that lasts longer than this many seconds is the user's to know of. Waited out, it would send a message hours later. */
const LONGEST_LIMIT = 60;

/** The host's answer that it did not do something. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {{code?: string, reason?: string, detail?: string}} problem
   * @param {number} [retryAfter] In seconds.
   */
  constructor(status, problem, retryAfter = 0) {
    super(problem.detail ? explainCode(problem.reason ?? problem.code, problem.detail) : t('hostStatus', { status }));
    this.status = status;
    this.code = problem.code;
    this.retryAfter = retryAfter;
  }

  /** Whether the same request would be refused again, for now. */
  get final() {
    if (this.status === 429) return this.retryAfter > LONGEST_LIMIT;
    return this.status < 500 && ![401, 408].includes(this.status);
  }
}

/** @param {unknown} error */
export const isMissing = (error) => error instanceof Refusal && error.status === 404;

/** A request that was given up on because nothing moved. */
export class Silence extends Error {}

/**
 * Words a failed request for the user.
 * @param {unknown} error
 */
export function explain(error) {
  if (error instanceof Refusal) return error.message;
  return t(error instanceof Silence ? 'noAnswer' : 'unreachable');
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

/**
 * Who is signed in to this tab. Every request names that account, and the host refuses it if the
 * cookie is another's. It fires "signedout" at such a refusal, and "signedin" when that is over.
 * The operator, who alone has a list of tenants, may act as one. None of this changes while the tab lives.
 */
export const auth = Object.assign(new EventTarget(), { account: '', tenant: '', tenants: /** @type {string[] | undefined} */ (undefined) });

/**
 * Returns the address of a path of the API, for the tenant that the tab acts as. Requests, sockets and images all use it.
 * @param {string} path
 */
export function addressOf(path) {
  return `v1/${path}${auth.tenant && `${path.includes('?') ? '&' : '?'}tenant=${encodeURIComponent(auth.tenant)}`}`;
}

/**
 * Calls the API. It uses XMLHttpRequest, which unlike fetch tells a slow upload from one that has stalled.
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @param {{account?: string, silenceMs?: number}} [options]
 * @returns {Promise<any>}
 */
export function request(method, path, body, { account = auth.account, silenceMs = SILENCE_MS } = {}) {
  const xhr = new XMLHttpRequest();
  let silence = 0;
  return new Promise((resolve, reject) => {
    const moved = () => {
      clearTimeout(silence);
      silence = setTimeout(() => {
        reject(new Silence());
        xhr.abort();
      }, silenceMs);
    };
    xhr.onprogress = xhr.upload.onprogress = moved;
    xhr.onloadend = () => {
      clearTimeout(silence);
      const { status, response } = xhr;
      if (status === 401 && account) auth.dispatchEvent(new Event('signedout'));
      // What is not JSON is a proxy's page, or an answer that was cut short.
      if (status >= 400) reject(new Refusal(status, response ?? {}, Number(xhr.getResponseHeader('Retry-After')) || 0));
      else if (status === 204 || (status >= 200 && response)) resolve(response);
      else reject(new Error(`${method} ${path} got no answer`));
    };
    xhr.open(method, account ? addressOf(path) : `v1/${path}`);
    xhr.responseType = 'json';
    if (account) xhr.setRequestHeader('X-Troupe-Account', encodeURIComponent(account));
    if (body) xhr.setRequestHeader('Content-Type', 'application/json');
    xhr.send(body && JSON.stringify(body));
    moved();
  });
}
