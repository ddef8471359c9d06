// The operator can act as a tenant. The tenant is part of the tab's address, so it lasts through a reload and affects no other tab.

import { api } from '../host/api.js';
import { auth } from '../host/request.js';
import { t } from '../strings.js';
import { button, oneAtATime } from './controls.js';
import { choose } from './dialogs.js';
import { h } from './dom.js';
import { icon } from './icons.js';

/** @param {string} tenant */
function actAs(tenant) {
  location.assign(location.pathname + (tenant === auth.account ? '' : `?${new URLSearchParams({ tenant })}`));
}

/**
 * Names whom the tab acts for. For the operator, it opens the list of tenants.
 * @param {import('../app.js').App} app
 */
export function accountView(app) {
  const name = auth.tenant || auth.account;
  if (!auth.tenants) return h('span', { class: 'account', title: t('account') }, name);
  const open = async () => {
    const { tenants = [] } = await api.account();
    const choices = [auth.account, ...tenants].map((tenant) => ({ value: tenant, name: tenant, facts: tenant === auth.account ? t('tenant.own') : '' }));
    choose(t('tenant.switch'), choices, name, actAs);
  };
  const onclick = oneAtATime(() => app.attempt(open()));
  return h('button', { type: 'button', class: 'chip account', title: t('tenant.switch'), 'aria-haspopup': 'dialog', onclick }, h('span', {}, name), icon('unfold'));
}

/** Keeps in sight that what is sent goes to a tenant's account. */
export function actingView() {
  const { account, tenant, tenants } = auth;
  if (!tenant) return false;
  return h('p', { class: 'acting' },
    h('span', {}, t('tenant.acting', { name: tenant })), !tenants?.includes(tenant) && h('strong', {}, t('tenant.unknown')),
    button(t('tenant.leave'), () => actAs(account), 'link'));
}
