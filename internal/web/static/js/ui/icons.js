const SVG = 'http://www.w3.org/2000/svg';
const RING = 'M12 3a9 9 0 1 0 0 18a9 9 0 0 0 0-18';

/** Strokes on a grid of 24. */
const PATHS = {
  agent: 'M5 9h14v10H5zM12 9V5M10 5h4M9.5 13v2M14.5 13v2',
  alert: 'M12 4l9 16H3zM12 10v4M12 17v.1',
  check: 'M5 12.5l4.5 4.5L19 7.5',
  chart: 'M4 20h16M7 16v-4M12 16V5M17 16V9',
  chat: 'M4 5h16v11H10l-4 4v-4H4z',
  clock: `${RING}M12 7.5V12l3 2`,
  close: 'M6.5 6.5l11 11M17.5 6.5l-11 11',
  copy: 'M9 9h11v11H9zM5 15H4V4h11v1',
  dot: 'M12 10a2 2 0 1 0 0 4a2 2 0 0 0 0-4',
  down: 'M12 5v14M6 13l6 6l6-6',
  edit: 'M4 20l1-4L16.5 4.5l3 3L8 19zM14 7l3 3',
  filter: 'M4 7h16M7 12h10M10 17h4',
  fork: 'M12 21v-7L6 8V3M12 14l6-6V3M3.5 5.5L6 3l2.5 2.5M15.5 5.5L18 3l2.5 2.5',
  goal: `${RING}M12 8a4 4 0 1 0 0 8a4 4 0 0 0 0-8`,
  file: 'M6 3h8l4 4v14H6zM14 3v4h4M9 12h6M9 16h6',
  image: 'M4 5h16v14H4zM4 16l5-5l4 4l2-2l5 5M15.5 9v.1',
  info: `${RING}M12 11v5M12 8v.1`,
  leave: 'M10 4H5v16h5M10 12h10M16 8l4 4l-4 4',
  menu: 'M4 7h16M4 12h16M4 17h10',
  next: 'M9.5 6l6 6l-6 6',
  pause: 'M9 6v12M15 6v12',
  plan: 'M10 7h10M10 12h10M10 17h10M5 7h.1M5 12h.1M5 17h.1',
  play: 'M8 5.5v13L18.5 12z',
  plus: 'M12 5v14M5 12h14',
  previous: 'M14.5 6l-6 6l6 6',
  question: `${RING}M9.5 9.5a2.5 2.5 0 1 1 3.5 2.3q-1 .5-1 1.7M12 16.5v.1`,
  retry: 'M19 12a7 7 0 1 1-2.5-5.4L19 9M19 4v5h-5',
  send: 'M12 19V5M6 11l6-6l6 6',
  slash: 'M15 5L9 19',
  steer: 'M5 19v-5a5 5 0 0 1 5-5h9M15 5l4 4l-4 4',
  stop: 'M7.5 7.5h9v9h-9z',
  theme: `${RING}v18M12 8h8M12 12h9M12 16h8`,
  thought: 'M12 3l2 7l7 2l-7 2l-2 7l-2-7l-7-2l7-2z',
  timeline: 'M4 4v16M8 7h6M11 12h9M9 17h5',
  tool: 'M5 7l5 5l-5 5M13 17h6',
  trash: 'M4 7h16M9 7V4h6v3M6.5 7l1 13h9l1-13',
  unfold: 'M6 9.5l6 6l6-6',
  zoom: 'M10.5 4a6.5 6.5 0 1 0 0 13a6.5 6.5 0 0 0 0-13M15.5 15.5L20 20M8 10.5h5M10.5 8v5',
};

/** @typedef {keyof typeof PATHS} Icon */

/** @param {Icon} name */
export function icon(name) {
  const svg = document.createElementNS(SVG, 'svg');
  svg.setAttribute('class', `icon icon-${name}`);
  svg.setAttribute('viewBox', '0 0 24 24');
  svg.setAttribute('aria-hidden', 'true');
  svg.appendChild(document.createElementNS(SVG, 'path')).setAttribute('d', PATHS[name]);
  return svg;
}
