// Numbers and times, as the page's language writes them.

import { language, t } from './strings.js';

export const formatCount = new Intl.NumberFormat(language, { notation: 'compact' }).format;

export const formatNumber = new Intl.NumberFormat(language).format;

/** @param {number} bytes */
export const formatBytes = (bytes) => `${formatNumber(bytes / 2 ** 20)} MiB`;

/** @type {Intl.NumberFormatOptions} */
const DOLLARS = { style: 'currency', currency: 'USD', currencyDisplay: 'narrowSymbol' };
const cents = new Intl.NumberFormat(language, DOLLARS);
const fractions = new Intl.NumberFormat(language, { ...DOLLARS, maximumFractionDigits: 4 });

/**
 * One call often costs less than a cent. A model with no price costs nothing, which shows as a dash.
 * @param {number} [dollars]
 */
export function formatCost(dollars) {
  if (!dollars) return '–';
  return dollars < 0.0001 ? `<${fractions.format(0.0001)}` : (dollars < 1 ? fractions : cents).format(dollars);
}

/** @param {number} ms */
export function formatDuration(ms) {
  if (ms < 1000) return t('unit.ms', { n: Math.max(Math.round(ms), 0) });
  if (ms < 59_950) return t('unit.s', { n: Math.round(ms / 100) / 10 });
  const seconds = Math.round(ms / 1000);
  const [large, small, n] = seconds < 3600 ? /** @type {const} */ (['min', 's', seconds]) : /** @type {const} */ (['h', 'min', Math.round(seconds / 60)]);
  return t(`unit.${large}`, { n: Math.floor(n / 60) }) + (n % 60 ? ` ${t(`unit.${small}`, { n: n % 60 })}` : '');
}

/**
 * Writes a day of the host's ledger, which is in UTC.
 * @param {string} name
 */
export const formatDay = (name) => day.format(new Date(`${name}T12:00`));

/** @param {string} instant */
export const formatMoment = (instant) => new Date(instant).toLocaleString(language, { dateStyle: 'medium', timeStyle: 'short' });

const [time, day] = [new Intl.DateTimeFormat(language, { timeStyle: 'short' }), new Intl.DateTimeFormat(language, { month: 'short', day: 'numeric' })];

/** @param {string} instant */
export function formatDate(instant) {
  const date = new Date(instant);
  return (date.toDateString() === new Date().toDateString() ? time : day).format(date);
}

/**
 * Writes a time to the second, with its day unless that is today.
 * @param {string | number} instant
 */
export function formatTime(instant) {
  const date = new Date(instant);
  const clock = date.toLocaleTimeString(language);
  return date.toDateString() === new Date().toDateString() ? clock : `${day.format(date)} ${clock}`;
}
