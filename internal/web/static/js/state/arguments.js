// A call's arguments are read token by token, because someone is about to approve them:
// JSON.parse would round a long number, and hide the first of two equal names.

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\}|\[\]|[{}[\],:]|[^\s"{}[\],:]+/gs;
/** Characters that don't show, or that reorder the text around them. */
const HIDDEN = /(?![\n\t])[\p{Cc}\p{Bidi_Control}\u200b\ufeff]/gu;
/** A longer value goes after the short ones, which it would push out of sight. */
const SHORT = 200;

/** @param {string} text */
const reveal = (text) => text.replace(HIDDEN, (hidden) => `\\u${hidden.charCodeAt(0).toString(16).padStart(4, '0')}`);

/**
 * Lists the arguments for reading, or returns undefined if they are not a JSON object.
 * @param {string} json
 * @returns {{name: string, value: string}[] | undefined}
 */
export function readArguments(json) {
  if (!isObject(json)) return undefined;
  /** @type {string[][]} Each is a name, a colon and a value's tokens. */
  const members = [[]];
  let depth = 0;
  for (const token of json.match(TOKEN)?.slice(1, -1) ?? []) {
    depth += nesting(token);
    if (token === ',' && depth === 0) members.push([]);
    else members.at(-1)?.push(token);
  }
  return members
    .filter((tokens) => tokens.length > 0)
    .map(([name, , ...value]) => ({ name: reveal(JSON.parse(name)), value: reveal(write(value)) }))
    .sort((a, b) => Number(a.value.length > SHORT) - Number(b.value.length > SHORT));
}

/** @param {string} json */
function isObject(json) {
  try {
    JSON.parse(json);
  } catch {
    return false;
  }
  return json.trimStart().startsWith('{');
}

/** @param {string} token */
function nesting(token) {
  return Number(token === '{' || token === '[') - Number(token === '}' || token === ']');
}

/**
 * Writes a string as its text, and any other value as indented JSON.
 * @param {string[]} tokens
 * @returns {string}
 */
function write(tokens) {
  if (tokens[0].startsWith('"')) return JSON.parse(tokens[0]) || '""';
  let depth = 0;
  return tokens.map((token) => {
    depth += nesting(token);
    const indent = `\n${'  '.repeat(Math.min(depth, 16))}`;
    if (nesting(token) > 0 || token === ',') return token + indent;
    if (nesting(token) < 0) return indent + token;
    if (token === ':') return ': ';
    return token.startsWith('"') ? JSON.stringify(JSON.parse(token)) : token;
  }).join('');
}
