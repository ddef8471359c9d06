import { linkTo } from '../state/route.js';
import { t } from '../strings.js';
import { iconButton } from './controls.js';
import { fill, h } from './dom.js';
import { icon } from './icons.js';

const MOST = 3;

/** Notices that go away by themselves, once there has been time to read them. */
export function toasts() {
  const node = h('div', { class: 'toasts', role: 'alert' });
  return {
    node,
    /**
     * @param {string} text
     * @param {string} [sessionId] The session that it is about, if that is not the open one.
     */
    show(text, sessionId) {
      const link = sessionId && h('a', { href: linkTo(sessionId), onclick: () => setTimeout(() => toast.remove()) }, t('open'));
      /** @type {HTMLElement} */
      const toast = h('div', { class: 'toast' }, icon('alert'), h('p', { tabindex: 0 }, text), link, iconButton('close', t('close'), () => toast.remove()));
      const expire = () => (toast.matches(':hover, :focus-within') || document.hidden ? setTimeout(expire, 3000) : toast.remove());
      setTimeout(expire, 6000 + 40 * Math.min(text.length, 600));
      fill(node, ...[...node.children].filter((other) => other.textContent !== toast.textContent).slice(1 - MOST), toast);
    },
  };
}
