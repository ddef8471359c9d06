/** @import {Usage} from '../types.js' */
import { formatCost, formatNumber } from '../format.js';
import { t } from '../strings.js';
import { h } from './dom.js';

/** @typedef {[name: string, value: string]} Figure */

/**
 * Returns the children of a list of named figures.
 * @param {(Figure | false | undefined)[]} list
 */
export function figures(list) {
  return list.flatMap((figure) => (figure ? h('div', {}, h('dt', {}, figure[0]), h('dd', { dir: 'auto' }, figure[1])) : []));
}

/**
 * @param {Usage} usage
 * @returns {Figure[]}
 */
export function usageFigures({ inputTokens, cachedTokens, outputTokens, costUsd }) {
  return [
    [t('usage.input'), formatNumber(inputTokens)], [t('usage.cached'), formatNumber(cachedTokens)],
    [t('usage.output'), formatNumber(outputTokens)], [t('usage.cost'), formatCost(costUsd)],
  ];
}
