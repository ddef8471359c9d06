/** @import {Composer} from '../state/composer.js' */
/** @import {Command} from '../types.js' */
import { describe, t } from '../strings.js';
import { h, keyed, setAttribute, show } from './dom.js';
import { icon } from './icons.js';

/**
 * The command menu. The focus stays in the field, which names the highlighted option.
 * @param {Composer} composer
 * @param {HTMLElement} field
 * @param {(command: Command) => void} pick
 */
export function menuView(composer, field, pick) {
  const node = h('ul', { id: 'command-menu', class: 'menu', role: 'listbox', 'aria-label': t('commands'), onmousedown: (event) => event.preventDefault() });
  /** @type {(commands: Command[]) => void} */
  const list = keyed(node, ({ name }) => name, (command) => ({
    node: h('li', { id: `command-${command.name}`, role: 'option', onclick: () => pick(command) },
      h('strong', { class: 'mono' }, `/${command.name}`), h('span', {}, describe(command)),
      command.input?.images && h('span', { role: 'img', title: t('takesImages'), 'aria-label': t('takesImages') }, icon('image'))),
    update() {},
  }));
  return {
    node,
    update() {
      const { menu, highlighted } = composer;
      const active = highlighted && `command-${highlighted.name}`;
      const moved = field.getAttribute('aria-activedescendant') !== active;
      list(menu);
      show(node, highlighted);
      setAttribute(field, 'aria-controls', active && node.id);
      setAttribute(field, 'aria-activedescendant', active);
      for (const option of node.children) {
        setAttribute(option, 'aria-selected', String(option.id === active));
        if (moved && option.id === active) option.scrollIntoView({ block: 'nearest' });
      }
    },
  };
}
