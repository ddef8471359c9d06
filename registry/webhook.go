package registry

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"troupe/messages"
)

// Webhook sends some events of one tenant's sessions to a URL, signed by the Standard Webhooks scheme.
type Webhook struct {
	// Name has up to 64 ASCII letters, digits, _ or -. Events wait under it, so its URL and Secret may change meanwhile.
	Name string
	URL  string
	// Secret is "whsec_" and at least 16 bytes in base64. During a rotation it may be
	// several, with spaces between them, and each signs.
	Secret string
	// Tenant is empty for the operator.
	Tenant string
	// Events are of [WebhookEvents]. Nil means run/end and question/asked.
	Events []string
}

// WebhookEvents lists the types of event that a webhook can have.
func WebhookEvents() []string {
	return []string{
		"run/end", "question/asked", "question/answered", "turn/start", "turn/end", "user/message", "assistant/message",
		"tool/call", "tool/result", "timer/fired", "goal/changed",
	}
}

const (
	minSecretBytes = 16
	// maxWebhookNames bounds the bytes of one tenant's names, which must all fit in the key of a session's wait.
	maxWebhookNames = 128
)

var webhookName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// CheckWebhooks says what is wrong with the first faulty webhook. Its error quotes no URL and no secret.
func CheckWebhooks(webhooks []Webhook) error {
	for i, w := range webhooks {
		if err := w.Check(webhooks[:i]); err != nil {
			return fmt.Errorf("the webhook %.80q %w", w.Name, err)
		}
	}
	return nil
}

// Check says why the webhook can't be added to others, or returns nil.
func (w Webhook) Check(others []Webhook) error {
	names := len(w.Name) + 2
	for _, other := range others {
		if other.tenant() == w.tenant() {
			names += len(other.Name) + 2
		}
	}
	address, err := url.Parse(w.URL)
	switch {
	case !webhookName.MatchString(w.Name) || slices.ContainsFunc(others, func(other Webhook) bool { return other.Name == w.Name }):
		return errors.New("needs a name of its own, of up to 64 ASCII letters, digits, _ or -")
	case names > maxWebhookNames:
		return fmt.Errorf("is one too many: the names of a tenant's webhooks may have %d bytes in all, counting 2 more for each", maxWebhookNames)
	case err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "":
		return errors.New("needs an http or https url, such as https://app.example/hooks")
	case messages.Blank(w.Secret) || slices.ContainsFunc(strings.Fields(w.Secret), isBadSecret):
		return fmt.Errorf("needs a secret that is whsec_ and at least %d bytes in base64; make those with: openssl rand -base64 32", minSecretBytes)
	case w.Events != nil && len(w.Events) == 0:
		return errors.New("has no events; name some, or leave them out for the default")
	}
	for _, event := range w.Events {
		if !slices.Contains(WebhookEvents(), event) {
			return fmt.Errorf("has the event %.80q; choose from: %s", event, strings.Join(WebhookEvents(), ", "))
		}
	}
	return nil
}

func (w Webhook) tenant() string { return cmp.Or(w.Tenant, messages.Operator) }

func isBadSecret(secret string) bool {
	encoded, prefixed := strings.CutPrefix(secret, "whsec_")
	key, err := base64.StdEncoding.DecodeString(encoded)
	return !prefixed || err != nil || len(key) < minSecretBytes
}

// SetWebhooks replaces all webhooks or, if one is faulty, changes nothing. Events that wait
// for one that is left out go on waiting, in case it comes back.
func (r *Registry) SetWebhooks(webhooks []Webhook) error {
	if err := CheckWebhooks(webhooks); err != nil {
		return err
	}
	webhooks = slices.Clone(webhooks)
	for i, w := range webhooks {
		webhooks[i].Tenant, webhooks[i].Events = w.tenant(), slices.Clone(w.Events)
		if w.Events == nil {
			webhooks[i].Events = []string{"run/end", "question/asked"}
		}
	}
	return r.change(func() error {
		r.webhooks = webhooks
		return nil
	})
}

// Webhooks lists those of all tenants, with their defaults filled in. The slice is shared, and must not be changed.
func (r *Registry) Webhooks() []Webhook {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.webhooks
}

// Webhooks lists the tenant's, on the same terms.
func (o *Offer) Webhooks() []Webhook { return o.webhooks }
