/** @typedef {Pick<KeyboardEvent, 'key' | 'keyCode' | 'isComposing' | 'shiftKey' | 'ctrlKey' | 'metaKey' | 'altKey'>} Key */

/**
 * Reports whether a key belongs to an input method. Safari ends the composition
 * before the keydown that confirms it, and only the code 229 tells.
 * @param {Key} key
 */
export function isComposing(key) {
  return key.isComposing || key.keyCode === 229;
}

/**
 * Returns the mode in which a key sends, if it does.
 * @param {Key} key
 * @returns {import('../types.js').Mode | undefined}
 */
export function modeOf(key) {
  if (key.key !== 'Enter' || key.shiftKey || key.altKey || isComposing(key)) return undefined;
  return key.ctrlKey || key.metaKey ? 'steer' : 'queue';
}
