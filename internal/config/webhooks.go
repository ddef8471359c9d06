package config

import (
	"strings"

	"troupe/messages"
	"troupe/registry"
)

func (l *loader) webhooks() {
	host := &l.config.Host
	tenants := append([]string{messages.Operator}, inOrder(l.document, "tenants", l.file.Tenants)...)
	for _, name := range inOrder(l.document, "webhooks", l.file.Webhooks) {
		table, k, faults := l.file.Webhooks[name], key{"webhooks", name}, len(l.problems)
		webhook := registry.Webhook{
			Name: name, URL: strings.TrimSpace(table.URL), Secret: l.webhookSecret(k, table), Tenant: l.choose(k.at("tenant"), table.Tenant, tenants...),
		}
		if table.Events != nil {
			webhook.Events = l.chooseEach(k.at("events"), *table.Events, registry.WebhookEvents())
		}
		if err := webhook.Check(host.Webhooks); err != nil && len(l.problems) == faults {
			l.fail(k, "%v", err)
		}
		host.Webhooks = append(host.Webhooks, webhook)
	}
}

func (l *loader) webhookSecret(k key, table webhookTable) string {
	variable, path := strings.TrimSpace(table.SecretEnv), l.resolve(table.SecretFile)
	if (variable == "") == (path == "") {
		l.fail(k, "needs either secret_env or secret_file")
	}
	if path == "" {
		return l.secret(k.at("secret_env"), variable)
	}
	text, err := readText(path)
	if err != nil {
		l.fail(k.at("secret_file"), "can't be used: %v", err)
	}
	return string(text)
}
