import { api } from '../host/api.js';
import { Refusal, auth, backoff, explain } from '../host/request.js';
import { t } from '../strings.js';
import { h, setText, show } from './dom.js';

/** @param {unknown} error */
const isUnauthorized = (error) => error instanceof Refusal && error.status === 401;

/** @param {() => void} signedIn Is called when this tab has got a cookie. */
export function signInView(signedIn) {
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
      signedIn();
    } catch (error) {
      setText(problem, isUnauthorized(error) ? t('code' in proof ? 'signIn.badLink' : 'signIn.badToken') : explain(error));
    }
  }

  return {
    node,
    /** Uses the code of a sign-in link and takes it out of the history. Reports whether the address had one. */
    async useLink() {
      const code = new URLSearchParams(location.hash.slice(1)).get('code');
      if (!code) return false;
      history.replaceState(null, '', location.pathname + location.search);
      await submit({ code });
      return true;
    },

    /**
     * Returns the account whose cookie the browser has, and shows the form until it has one.
     * @param {() => void} asking Is called before the form shows.
     */
    async account(asking) {
      for (let attempt = 0; ; attempt++) {
        const changed = new Promise((resolve) => auth.addEventListener('changed', resolve, { once: true }));
        try {
          const account = await api.account();
          show(node, false);
          setText(problem, '');
          return account;
        } catch (error) {
          asking();
          show(node, true);
          token.focus();
          if (!isUnauthorized(error)) setText(problem, t('willRetry', { why: explain(error) }));
          await (isUnauthorized(error) ? changed : new Promise((resolve) => setTimeout(resolve, backoff(attempt, error))));
        }
      }
    },
  };
}
