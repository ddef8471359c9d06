import { Refusal, api, explain } from '../host/api.js';
import { t } from '../strings.js';
import { h, setText, show } from './dom.js';

export function signInView() {
  const token = h('input', { id: 'token', class: 'field', type: 'password', required: true, autocomplete: 'current-password' });
  const problem = h('p', { class: 'problem', role: 'alert' });
  const form = h('form', {},
    h('img', { src: 'static/icon.svg', alt: '' }), h('h1', {}, t('signIn.title')), h('p', {}, t('signIn.hint')),
    h('label', { for: 'token' }, t('token')), token, problem, h('button', { class: 'button primary' }, t('signIn')));
  const node = h('main', { class: 'sign-in', hidden: true }, form);
  form.addEventListener('submit', (event) => {
    event.preventDefault();
    void submit({ token: token.value.trim() });
  });

  /** @param {{token: string} | {code: string}} proof */
  async function submit(proof) {
    try {
      await api.login(proof);
      form.reset();
      setText(problem, '');
    } catch (error) {
      const refused = error instanceof Refusal && error.status === 401;
      setText(problem, refused ? t('code' in proof ? 'signIn.badLink' : 'signIn.badToken') : explain(error));
    }
  }

  return {
    node,
    /** Uses the code of a sign-in link, if the address has one, and takes it out of the history. */
    async useLink() {
      const code = new URLSearchParams(location.hash.slice(1)).get('code');
      if (!code) return;
      history.replaceState(null, '', location.pathname);
      await submit({ code });
    },
    /** @param {boolean} needed */
    update(needed) {
      const appears = needed && node.hidden;
      show(node, needed);
      if (appears) token.focus();
    },
  };
}
