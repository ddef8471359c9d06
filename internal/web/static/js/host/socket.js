import { Refusal, addressOf, auth, backoff } from './request.js';

/** The host sends a frame every 15 seconds, so a longer silence is a dead connection. */
const SILENCE_MS = 40_000;
/** Another tab may sign in. */
const SIGNED_OUT_MS = 30_000;

/**
 * @template T
 * @typedef {object} Stream
 * @property {() => Promise<string>} prepare Returns the path. A failed socket gives no reason, so this is where to ask over HTTP.
 * @property {() => Promise<void>} opened Reads what may have changed while there was no socket.
 * @property {(entries: T[]) => void} receive
 * @property {(error: unknown) => void} lost
 */

/**
 * Keeps a stream open until the signal aborts. It is a WebSocket because browsers
 * allow a host only six HTTP/1.1 connections, which six tabs' streams would use up.
 * @template T
 * @param {Stream<T>} stream
 * @param {AbortSignal} signal
 */
export async function keepOpen(stream, signal) {
  for (let attempt = 0; !signal.aborted; attempt++) {
    try {
      const path = await stream.prepare();
      signal.throwIfAborted();
      await listen(path, stream, signal, () => (attempt = 0));
    } catch (error) {
      if (signal.aborted) return;
      stream.lost(error);
      await pause(error instanceof Refusal && error.status === 401 ? SIGNED_OUT_MS : backoff(attempt, error));
    }
  }
}

/**
 * Rejects when the socket ends.
 * @template T
 * @param {string} path
 * @param {Stream<T>} stream
 * @param {AbortSignal} signal
 * @param {() => void} healthy
 */
function listen(path, stream, signal, healthy) {
  const url = new URL(addressOf(path), location.href);
  url.protocol = url.protocol.replace('http', 'ws');
  const socket = new WebSocket(url);
  let silence = 0;
  return new Promise((_, reject) => {
    /** @param {unknown} why */
    const end = (why) => {
      clearTimeout(silence);
      signal.removeEventListener('abort', end);
      socket.onopen = socket.onmessage = socket.onclose = null;
      socket.close();
      reject(why);
    };
    const heard = () => {
      clearTimeout(silence);
      silence = setTimeout(end, SILENCE_MS);
    };
    signal.addEventListener('abort', end);
    socket.onclose = end;
    socket.onopen = () => stream.opened().then(healthy, end);
    socket.onmessage = ({ data }) => {
      heard();
      stream.receive(JSON.parse(data));
    };
    heard();
  });
}

/**
 * Waits, but not past a sign that the network or the user is back.
 * @param {number} ms
 */
async function pause(ms) {
  const waiting = new AbortController();
  await new Promise((resolve) => {
    setTimeout(resolve, ms);
    auth.addEventListener('signedin', resolve, { signal: waiting.signal });
    for (const sign of ['online', 'focus']) addEventListener(sign, resolve, { signal: waiting.signal });
  });
  waiting.abort();
}
