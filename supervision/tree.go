package supervision

import (
	"context"
	"sync"
	"time"

	"troupe/actors"
	"troupe/attachment"
	"troupe/internal/store"
	"troupe/messages"
)

// Tree is a host's actors and its background tasks.
type Tree struct {
	Node *actors.Node
	// Attachments is nil on a host that stores no images.
	Attachments *attachment.Service

	config actors.Config
	policy *policy

	// ctx ends when the tree begins to close, and tasks counts what runs under it.
	ctx    context.Context
	cancel context.CancelFunc
	mu     sync.Mutex
	tasks  sync.WaitGroup
	// resuming holds the key of each session that resume is still trying to wake.
	resuming sync.Map
}

// Start builds the tree, and begins to resume the sessions that have unfinished
// work. It fills in the System, Supervisor, Go and Attachments of config. With images
// nil the host stores none, and with retention 0 it keeps sessions for ever.
func Start(config actors.Config, images *attachment.Config, retention time.Duration) (*Tree, error) {
	t := &Tree{}
	t.policy = newPolicy(config.Metrics, config.Log, t.wakeAfter)
	config.System, config.Supervisor, config.Go = actors.NewSystem(config.Log), t.policy, t.spawn
	if images != nil {
		var err error
		config.Attachments, err = attachment.New(config.System.Root, *images)
		if err != nil {
			config.System.Shutdown()
			return nil, err
		}
	}
	t.config, t.Attachments, t.Node = config, config.Attachments, actors.New(config)
	t.ctx, t.cancel = context.WithCancel(context.Background())
	if config.Cluster == nil {
		t.spawn(t.resume)
	} else {
		if err := config.Cluster.Join(t.Node.Local); err != nil {
			// A node that never joined has nothing to leave.
			t.config.Cluster = nil
			t.Close(context.Background())
			return nil, err
		}
		t.spawn(t.adopt)
		t.spawn(t.catchUp)
	}
	t.spawn(t.Node.WakeWhenDue)
	t.spawn(t.Node.ResumeWhenAvailable)
	t.spawn(t.keepFinishingDeletions)
	if retention > 0 {
		t.spawn(func(ctx context.Context) { t.retain(ctx, retention) })
	}
	return t, nil
}

// spawn runs a background task, whose context ends when the tree begins to close.
func (t *Tree) spawn(task func(context.Context)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() == nil {
		t.tasks.Go(func() { task(t.ctx) })
	}
}

// SetAsideReason says why a session is set aside, or returns "".
func (t *Tree) SetAsideReason(key messages.Key) string { return t.policy.setAsideReason(key) }

// Delete removes a top-level session and its descendants, and forgets its crashes.
func (t *Tree) Delete(ctx context.Context, key messages.Key, unchanged ...store.Head) error {
	err := t.Node.Catalog.Delete(ctx, key, unchanged...)
	if err == nil {
		t.policy.forget(key)
	}
	return err
}

// Close drains the tree. Model calls and tools may finish until ctx ends; what
// is unfinished then resumes at the next start.
func (t *Tree) Close(ctx context.Context) {
	t.mu.Lock()
	t.cancel()
	t.mu.Unlock()
	t.Node.Close(ctx)
	if t.config.Cluster != nil {
		t.config.Cluster.Leave()
	}
	t.tasks.Wait()
	t.policy.close()
	if t.Attachments != nil {
		t.Attachments.Close()
	}
	t.config.System.Shutdown()
}
