/** @import {Remote} from '../state/remote.js' */
import { explain } from '../host/request.js';
import { t } from '../strings.js';
import { button } from './controls.js';
import { h, setAttribute, setText, show } from './dom.js';

/**
 * Says that something is being read, or why it could not be, and offers to try again.
 * @param {Remote<unknown>} remote
 */
export function progressView(remote) {
  const [text, again] = [h('span'), button(t('tryAgain'), () => remote.retry(), 'link')];
  const node = h('p', { class: 'progress', role: 'status' }, text, ' ', again);
  return {
    node,
    /** @param {string} [absent] What to say in place of an error, if the thing is known not to exist. */
    update(absent) {
      const failed = Boolean(remote.error) && !absent;
      show(node, remote.error || !remote.value);
      show(again, failed);
      setAttribute(node, 'data-failed', failed);
      setText(text, absent ?? (failed ? explain(remote.error) : t('loading')));
    },
  };
}
