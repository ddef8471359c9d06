// A tab acts for one account, and as one tenant, for as long as it lives. For another, it loads anew.

import { api } from './host/api.js';
import { auth } from './host/request.js';
import { language } from './strings.js';
import { guardDoubleClicks } from './ui/clicks.js';
import { closeDialogs } from './ui/dialogs.js';
import { shellView } from './ui/shell.js';
import { signInView } from './ui/signin.js';
import { applyTheme } from './ui/theme.js';

/** Tabs share one cookie, so each tells the others when it has changed it. */
const tabs = new BroadcastChannel('troupe');
const signIn = signInView(() => {
  tabs.postMessage('signedin');
  auth.dispatchEvent(new Event('changed'));
});

function restart() {
  location.replace(location.pathname);
}

/** Leaves nothing of the account in the browser, in this tab or another. */
async function signOut() {
  if (!(await shell.app.attempt(api.logout()))) return;
  await shell.app.shelf.clear();
  tabs.postMessage('signedout');
  restart();
}

let checking = false;

/** Hides all of the account until the cookie is known to be its own again. */
async function checkAccount() {
  if (checking) return;
  checking = true;
  const { account } = await signIn.account(() => {
    closeDialogs();
    shell.hide();
  });
  if (account !== auth.account) {
    shell.hide();
    return restart();
  }
  checking = false;
  shell.show();
  auth.dispatchEvent(new Event('signedin'));
}

document.documentElement.lang = language;
applyTheme();
guardDoubleClicks();
document.body.append(signIn.node);
tabs.addEventListener('message', ({ data }) => (data === 'signedout' && auth.account ? restart() : auth.dispatchEvent(new Event('changed'))));
addEventListener('hashchange', signIn.useLink);
// The browser may keep a page for Back, and by then its account may have signed out.
addEventListener('pagehide', ({ persisted }) => persisted && document.body.replaceChildren());
addEventListener('pageshow', ({ persisted }) => persisted && location.reload());

let signedInBefore = !(await signIn.useLink());
const { account, tenants } = await signIn.account(() => (signedInBefore = false));
const tenant = new URLSearchParams(location.search).get('tenant');
Object.assign(auth, { account, tenants, tenant: tenants && tenant && tenant !== account ? tenant : '' });
if (!auth.tenant) history.replaceState(null, '', location.pathname + location.hash);
const shell = shellView(signOut);
for (const sign of ['signedout', 'changed']) auth.addEventListener(sign, checkAccount);
shell.show();
await shell.app.start(signedInBefore);
