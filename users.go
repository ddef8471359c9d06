package troupe

import (
	"context"

	"troupe/messages"
)

// DeleteUser removes an end user's sessions, whatever they are doing, with their timers, and
// voids the user's tokens. The usage stays, under no name. An unknown user is no error, and
// after an error or a crash it is called again to finish. It goes on if ctx ends.
func (t *Tenant) DeleteUser(ctx context.Context, name string) error {
	if refused := messages.CheckUser(name); refused != nil {
		return refused
	}
	ctx = context.WithoutCancel(ctx)
	remove := func(key messages.Key) error { return t.host.tree.Delete(ctx, key) }
	return t.refuse("", t.host.node.Catalog.DeleteUser(ctx, t.name, name, remove))
}
