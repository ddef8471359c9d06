/** @typedef {{change: 'same' | 'removed' | 'added', text: string}} Line */

/** Past so many pairs of lines, all that differs is shown as replaced. */
const MAX_PAIRS = 1_000_000;

/**
 * Compares two texts line by line, keeping the longest sequence of lines that they share.
 * @param {string} before
 * @param {string} after
 * @returns {Line[]}
 */
export function diff(before, after) {
  const [a, b] = [before, after].map((text) => (text ? text.split('\n') : []));
  let [head, tail] = [0, 0];
  while (head < Math.min(a.length, b.length) && a[head] === b[head]) head++;
  while (head + tail < Math.min(a.length, b.length) && a.at(-1 - tail) === b.at(-1 - tail)) tail++;
  const middle = align(a.slice(head, a.length - tail), b.slice(head, b.length - tail));
  return [...lines('same', a.slice(0, head)), ...middle, ...lines('same', a.slice(a.length - tail))];
}

/** @type {(change: Line['change'], texts: string[]) => Line[]} */
const lines = (change, texts) => texts.map((text) => ({ change, text }));

/**
 * @param {string[]} a
 * @param {string[]} b
 */
function align(a, b) {
  /** @type {Line[]} */
  const aligned = [];
  let [i, j] = [0, 0];
  if (a.length * b.length <= MAX_PAIRS) {
    const shared = sharedLines(a, b);
    while (i < a.length && j < b.length) {
      const change = a[i] === b[j] ? 'same' : shared[i + 1][j] >= shared[i][j + 1] ? 'removed' : 'added';
      aligned.push({ change, text: change === 'added' ? b[j] : a[i] });
      if (change !== 'added') i++;
      if (change !== 'removed') j++;
    }
  }
  return [...aligned, ...lines('removed', a.slice(i)), ...lines('added', b.slice(j))];
}

/**
 * Returns a table in which [i][j] counts the lines that a from i on shares with b from j on.
 * @param {string[]} a
 * @param {string[]} b
 */
function sharedLines(a, b) {
  const shared = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      shared[i][j] = a[i] === b[j] ? shared[i + 1][j + 1] + 1 : Math.max(shared[i + 1][j], shared[i][j + 1]);
    }
  }
  return shared;
}
