package attachment

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"troupe/messages"
)

// prepared is a member that is ready to be written, and the blocks that will cite it.
// A file comes before the objects that were made from it.
type prepared struct {
	objects []object
	blocks  []messages.Block
}

// admit returns the blocks of each file. Everything that a host stores comes through here.
func (s *Service) admit(ctx context.Context, files []File) ([][]messages.Block, error) {
	if len(files) == 0 {
		return nil, nil
	}
	if s == nil {
		return nil, disabled()
	}
	start := time.Now()
	work, stop := s.untilClosed(ctx)
	defer stop()

	var blocks [][]messages.Block
	ready, err := s.prepare(work, files)
	if err == nil {
		blocks, err = s.commit(work, ctx, ready)
	}
	err = s.callerError(ctx, err)
	s.config.Metrics.Admissions.WithLabelValues(outcome(err)).Inc()
	s.config.Metrics.AdmissionSeconds.Observe(time.Since(start).Seconds())
	return blocks, err
}

// prepare makes the cheap checks on every member before it decodes any.
func (s *Service) prepare(ctx context.Context, files []File) ([]prepared, error) {
	batch := make([]member, len(files))
	for i, file := range files {
		batch[i] = newMember(i, file)
	}
	if err := s.policy.checkSizes(batch); err != nil {
		return nil, err
	}
	for i := range batch {
		screen := func(data []byte) error { return s.policy.screen(&batch[i], data) }
		if err := s.pool.runLight(ctx, func() error { return batch[i].open(screen) }); err != nil {
			return nil, err
		}
	}
	// The sizes are checked again because some files have turned out to be images.
	if err := cmp.Or(s.policy.checkSizes(batch), s.policy.checkSlices(batch, func(m member) int { return m.header.Slices() })); err != nil {
		return nil, err
	}
	ready, err := s.convertAll(ctx, batch)
	if err != nil {
		return nil, err
	}
	return ready, s.policy.checkSlices(batch, func(m member) int { return len(ready[m.index].blocks) })
}

// convertAll queues no more members than the pool has workers, so that other
// messages get their turn. When a member fails, those before it still finish,
// so the error is always that of the first bad one.
func (s *Service) convertAll(ctx context.Context, batch []member) ([]prepared, error) {
	ready, faults := make([]prepared, len(batch)), make([]error, len(batch))
	var next, derived atomic.Int64
	var workers sync.WaitGroup
	for range min(s.pool.workers, len(batch)) {
		workers.Go(func() {
			for i := int(next.Add(1) - 1); i < len(batch); i = int(next.Add(1) - 1) {
				ready[i], faults[i] = s.convert(ctx, batch[i])
				if faults[i] == nil && batch[i].isFile && derived.Add(int64(ready[i].blocks[0].Attachment.Derived.Bytes)) > maxDerivedBytes {
					faults[i] = batch[i].refuse(messages.FileTooLarge,
						"takes the text and pictures of the message's files past %s; send them in several messages", size(maxDerivedBytes))
				}
				if faults[i] != nil {
					next.Store(int64(len(batch)))
				}
			}
		})
	}
	workers.Wait()
	return ready, cmp.Or(faults...)
}

// commit has the actor write a batch and pin it until pinCtx ends.
func (s *Service) commit(ctx, pinCtx context.Context, ready []prepared) ([][]messages.Block, error) {
	blocks := make([][]messages.Block, len(ready))
	var objects []object
	for i, p := range ready {
		blocks[i], objects = p.blocks, append(objects, p.objects...)
	}
	done := make(chan error, 1)
	s.send(commit{ctx: ctx, pinCtx: pinCtx, objects: objects, done: done})
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case err := <-done:
		if err != nil {
			return nil, err
		}
		return blocks, nil
	}
}

// untilClosed returns a context that also ends at Close.
func (s *Service) untilClosed(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	forget := context.AfterFunc(s.lifetime, cancel)
	return ctx, func() {
		forget()
		cancel()
	}
}

// callerError turns any error into one of those that the package's doc promises.
func (s *Service) callerError(ctx context.Context, err error) error {
	code, why := messages.HostUnavailable, "the attachments could not be stored; try again"
	switch {
	case err == nil || IsAdmissionError(err):
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	case s.lifetime.Err() != nil:
		why = "the host is shutting down; send the message again when it is back"
	case errors.Is(err, ErrFull):
		code, why = messages.HostStorageFull, "the host's disk has no room for the attachments; free some space and try again"
	default:
		s.config.Log.Error().Err(err).Msg("storing an attachment failed")
	}
	return messages.Errorf(code, "%s", why).Because(messages.AttachmentWriteFailed)
}

// outcome is an admission's label in the metrics.
func outcome(err error) string {
	if err == nil {
		return "ok"
	}
	return cmp.Or(string(messages.ReasonOf(err)), "cancelled")
}
