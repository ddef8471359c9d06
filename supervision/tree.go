package supervision

import (
	"context"
	"sync"

	"troupe/actors"
	"troupe/attachment"
	"troupe/internal/store"
	"troupe/messages"
)

// Tree is a host's actors.
type Tree struct {
	*actors.Directory
	policy  *policy
	cluster Cluster

	// ctx ends when the tree begins to close, and tasks counts what runs under it.
	ctx    context.Context
	cancel context.CancelFunc
	mu     sync.Mutex
	tasks  sync.WaitGroup
	// resuming holds the key of each session that resume is still trying to wake.
	resuming sync.Map
}

// Cluster is this node's part in a set of nodes that share one store.
type Cluster interface {
	actors.Router
	// Enter makes the node a member, and returns when it is one.
	Enter(local actors.Local) error
	// Vacated signals that sessions may have lost their node.
	Vacated() <-chan struct{}
	Leave()
}

// Start builds the tree, and begins to resume the sessions that have unfinished
// work. It fills in the System, Supervisor, Attachments and Cluster of config.
// With images nil the host stores none, and with cluster nil it is alone.
func Start(config actors.Config, images *attachment.Config, cluster Cluster) (*Tree, error) {
	t := &Tree{cluster: cluster}
	t.policy = newPolicy(config.Metrics, config.Log, t.wakeAfter)
	config.System, config.Supervisor, config.Cluster = actors.NewSystem(config.Log), t.policy, cluster
	if images != nil {
		var err error
		if config.Attachments, err = attachment.New(config.System.Root, *images); err != nil {
			config.System.Shutdown()
			return nil, err
		}
	}
	t.Directory = actors.NewDirectory(config)
	t.ctx, t.cancel = context.WithCancel(context.Background())
	if cluster == nil {
		t.Go(t.resume)
		return t, nil
	}
	if err := cluster.Enter(t.Local()); err != nil {
		t.cluster = nil
		t.Close(context.Background())
		return nil, err
	}
	t.Go(t.adopt)
	t.Go(t.catchUp)
	return t, nil
}

// Go runs a background task, whose context ends when the tree begins to close.
func (t *Tree) Go(task func(context.Context)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() == nil {
		t.tasks.Go(func() { task(t.ctx) })
	}
}

// Trouble says why a session is set aside, or returns "".
func (t *Tree) Trouble(key messages.Key) string { return t.policy.trouble(key) }

// Delete removes a top-level session and its descendants.
func (t *Tree) Delete(ctx context.Context, key messages.Key, unchanged ...store.Head) error {
	err := t.Directory.Delete(ctx, key, unchanged...)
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
	t.Directory.Close(ctx)
	t.Hub.Close()
	if t.cluster != nil {
		t.cluster.Leave()
	}
	t.tasks.Wait()
	t.policy.close()
	if t.Attachments != nil {
		t.Attachments.Close()
	}
	t.System.Shutdown()
}
