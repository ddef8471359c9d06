import { preferences } from '../host/shelf.js';

const { style } = document.documentElement;

export function applyTheme() {
  style.colorScheme = preferences.read('theme') ?? '';
}

/** Switching back follows the system again. */
export function switchTheme() {
  const other = matchMedia('(prefers-color-scheme: dark)').matches ? 'light' : 'dark';
  style.colorScheme = style.colorScheme === other ? '' : other;
  preferences.write('theme', style.colorScheme);
}
