/** @import {Usage} from '../types.js' */

const DAY_MS = 86_400_000;

/** @type {Usage} */
export const NO_USAGE = { inputTokens: 0, outputTokens: 0, cachedTokens: 0, costUsd: 0 };

/**
 * @param {Usage} a
 * @param {Usage} b
 * @returns {Usage}
 */
export function plus(a, b, sign = 1) {
  return {
    inputTokens: a.inputTokens + sign * b.inputTokens,
    outputTokens: a.outputTokens + sign * b.outputTokens,
    cachedTokens: a.cachedTokens + sign * b.cachedTokens,
    // The host adds billionths of a dollar too, so the sums agree.
    costUsd: Math.round(((a.costUsd ?? 0) + sign * (b.costUsd ?? 0)) * 1e9) / 1e9,
  };
}

/** @param {Usage} usage */
export const tokensOf = ({ inputTokens, outputTokens }) => inputTokens + outputTokens;

/**
 * Lists the days up to today, as the host names them: in UTC.
 * @param {number} count
 * @param {number} now
 */
export function lastDays(count, now) {
  return Array.from({ length: count }, (_, i) => new Date(now - (count - 1 - i) * DAY_MS).toJSON().slice(0, 10));
}

/**
 * Returns the smallest of 1, 2, 5, 10, 20 and so on, or of their fractions, that is at least a value.
 * @param {number} value
 */
export function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 5].find((factor) => factor * power >= value) ?? 10);
}
