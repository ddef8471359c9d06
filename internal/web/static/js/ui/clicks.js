// A click must do what the user saw when they decided on it. So the second click of a
// double-click does nothing, and neither does one on a control that has only just come
// under the pointer. The keyboard acts on what has the focus, and needs no such guard.

/** About how long it takes to notice a change and hold a click back. */
const REACTION_MS = 400;
/** Two taps within this many pixels are at one place. */
const NEAR = 24;

let last = { x: 0, y: 0, at: -Infinity };
/** @type {Map<Element, {place: string, since: number}>} */
const places = new Map();
/** @type {HTMLElement[]} */
const regions = [];

/** @param {Element} control */
function placeOf(control) {
  const { x, y } = control.getBoundingClientRect();
  return `${Math.round(x)} ${Math.round(y)}`;
}

/**
 * Reports whether a click on an element, at a point and a time, would act.
 * @param {Element} target
 * @param {{clientX: number, clientY: number, timeStamp: number}} click
 */
export function takesClick(target, { clientX, clientY, timeStamp }) {
  if (timeStamp - last.at < REACTION_MS && Math.hypot(clientX - last.x, clientY - last.y) < NEAR) return false;
  const control = target.closest('button');
  if (!control || !regions.some((region) => region.contains(control))) return true;
  const known = places.get(control);
  return known?.place === placeOf(control) && timeStamp - known.since >= REACTION_MS;
}

/** Applies to the whole page, but for controls with data-repeats, which are meant to be clicked in a row. */
export function guardDoubleClicks() {
  addEventListener('click', (event) => {
    const { target, detail } = event;
    if (detail === 0 || !(target instanceof Element) || target.closest('[data-repeats], input, textarea')) return;
    if (detail === 1 && takesClick(target, event)) {
      last = { x: event.clientX, y: event.clientY, at: event.timeStamp };
      return;
    }
    event.preventDefault();
    event.stopPropagation();
    // A click that was not a repeat is answered with a blink, so that the user clicks again.
    if (detail === 1) target.closest('button')?.animate({ opacity: [0.3, 1] }, 250);
  }, true);
}

/**
 * Keeps track of where the buttons of a region are, for a region that changes by itself.
 * @param {HTMLElement} region
 */
export function guardMoves(region) {
  let frame = 0;
  const measure = () => {
    frame = 0;
    for (const control of places.keys()) if (!control.isConnected) places.delete(control);
    for (const control of region.querySelectorAll('button')) {
      const place = placeOf(control);
      if (places.get(control)?.place !== place) places.set(control, { place, since: performance.now() });
    }
  };
  const soon = () => (frame ||= requestAnimationFrame(measure));
  regions.push(region);
  new MutationObserver(soon).observe(region, { subtree: true, childList: true, attributes: true, characterData: true });
  new ResizeObserver(soon).observe(region);
  // A move that no observer reports is noticed at the latest when the pointer comes.
  for (const type of ['scroll', 'input', 'load', 'pointerover', 'pointerdown']) region.addEventListener(type, soon, true);
  addEventListener('resize', soon);
}
