package attachment

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"troupe/attachment/internal/normalise"
	"troupe/messages"
)

// prepared is a member that is ready to be written: one object and reference,
// or one of each for every slice.
type prepared struct {
	objects []object
	refs    []messages.Ref
}

// SaveImages implements [Store]. Every image that a host stores comes through here.
func (s *Service) SaveImages(ctx context.Context, files []File) ([][]messages.Ref, error) {
	if len(files) == 0 {
		return nil, nil
	}
	if s == nil {
		return nil, disabled()
	}
	start := time.Now()
	work, stop := s.untilClosed(ctx)
	defer stop()

	var refs [][]messages.Ref
	ready, err := s.prepare(work, files)
	if err == nil {
		refs, err = s.commit(work, ctx, ready)
	}
	err = s.callerError(ctx, err)
	s.config.Metrics.Admissions.WithLabelValues(outcome(err)).Inc()
	s.config.Metrics.AdmissionSeconds.Observe(time.Since(start).Seconds())
	return refs, err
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
		if err := s.pool.runLight(ctx, func() error { return s.checkHeader(&batch[i]) }); err != nil {
			return nil, err
		}
	}
	if err := s.policy.checkSlices(batch); err != nil {
		return nil, err
	}
	return s.normaliseAll(ctx, batch)
}

func (s *Service) checkHeader(m *member) error {
	return m.open(func(data []byte) (err error) {
		m.header, err = s.policy.checkFile(*m, data)
		return err
	})
}

// normaliseAll queues no more members than the pool has workers, so that other
// messages get their turn. When a member fails, those before it still finish,
// so the error is always that of the first bad image.
func (s *Service) normaliseAll(ctx context.Context, batch []member) ([]prepared, error) {
	ready, faults := make([]prepared, len(batch)), make([]error, len(batch))
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(s.pool.workers, len(batch)) {
		workers.Go(func() {
			for i := int(next.Add(1) - 1); i < len(batch); i = int(next.Add(1) - 1) {
				if ready[i], faults[i] = s.normalise(ctx, batch[i]); faults[i] != nil {
					next.Store(int64(len(batch)))
				}
			}
		})
	}
	workers.Wait()
	return ready, cmp.Or(faults...)
}

func (s *Service) normalise(ctx context.Context, m member) (ready prepared, err error) {
	job := func(data []byte) error {
		images, err := normalise.Normalise(ctx, data)
		if err != nil {
			return cmp.Or(ctx.Err(), m.damaged(err))
		}
		for _, image := range images {
			ref := m.ref(image)
			ready.refs = append(ready.refs, ref)
			ready.objects = append(ready.objects, object{ref.AttachmentID, image.Data})
		}
		return nil
	}
	err = s.pool.run(ctx, int64(m.size)+m.header.Memory(m.size), func() error { return m.open(job) })
	return ready, err
}

func (m member) ref(image normalise.Image) messages.Ref {
	ref := messages.Ref{
		AttachmentID: messages.AttachmentID(image.Data),
		MediaType:    image.MediaType,
		Bytes:        len(image.Data),
		Width:        image.Width,
		Height:       image.Height,
		Name:         m.name,
	}
	if image.Width != m.header.Width || image.Height != m.header.Height {
		ref.OriginalDimensions = &messages.Dimensions{Width: m.header.Width, Height: m.header.Height}
	}
	return ref
}

// commit has the actor write a batch and pin it until pinCtx ends.
func (s *Service) commit(ctx, pinCtx context.Context, ready []prepared) ([][]messages.Ref, error) {
	refs := make([][]messages.Ref, len(ready))
	var objects []object
	for i, p := range ready {
		refs[i], objects = p.refs, append(objects, p.objects...)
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
		return refs, nil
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
	code, why := messages.HostUnavailable, "the images could not be stored; try again"
	switch {
	case err == nil || IsAdmissionError(err):
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	case s.lifetime.Err() != nil:
		why = "the host is shutting down; send the message again when it is back"
	case errors.Is(err, ErrFull):
		code, why = messages.HostStorageFull, "the host's disk has no room for the images; free some space and try again"
	default:
		s.config.Log.Error().Err(err).Msg("storing an image failed")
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
