package badger

import (
	"context"
	"errors"
	"time"

	"troupe/internal/store/badger/disk"
)

const (
	upkeepEvery = time.Second
	// listEvery is the number of ticks between listings of a quiet store's files. A
	// large store has thousands, and listing them each time would keep an idle host busy.
	listEvery = 10
)

// keepUp purges, erases and watches the disk, until ctx ends.
func (s *Store) keepUp(ctx context.Context) {
	tick := time.NewTicker(max(min(upkeepEvery, s.eraseWithin/16), time.Millisecond))
	defer tick.Stop()
	var last error
	for err := s.purge(ctx); ctx.Err() == nil; {
		if err != nil && last == nil {
			s.log.Error().Err(err).Msg("the store's upkeep failed, and will be tried again")
		}
		last = err
		select {
		case <-ctx.Done():
		case <-s.deleted:
			err = s.purge(ctx)
		case <-tick.C:
			err = s.tick(ctx, last != nil)
		}
	}
}

func (s *Store) tick(ctx context.Context, retry bool) error {
	quiet := !s.busy.Swap(false)
	s.quietTicks++
	if !quiet {
		s.quietTicks = 0
	}
	measure := s.measureCheaply
	if s.quietTicks%listEvery == 0 {
		measure = s.measure
	}
	if err := measure(); err != nil {
		return err
	}
	if err := s.raiseFloors(ctx); err != nil {
		return err
	}
	if retry {
		if err := s.purge(ctx); err != nil {
			return err
		}
	}
	return s.erase(ctx, quiet)
}

// measure brings the reserve and the gauges up to date.
func (s *Store) measure() error {
	size := disk.Used(s.folder.path(logDir))
	s.logBytes.Store(size)
	s.reserve.Scale(size)
	s.otherBytes.Store(disk.Used(s.folder.dir))
	return s.measureCheaply()
}

// measureCheaply is measure without listing any folder.
func (s *Store) measureCheaply() error {
	room, err := s.reserve.Measure()
	if err != nil {
		return err
	}
	s.metrics.DiskFree.Set(float64(room.Free))
	s.metrics.DamagedFiles.Set(float64(len(s.db.Damage())))
	return s.countObjects()
}

func (s *Store) countObjects() error {
	view := s.db.View()
	defer view.Release()
	count, countErr := objectCount.get(view)
	size, sizeErr := objectBytes.get(view)
	err := errors.Join(countErr, sizeErr)
	// Damage is in the log already, and a gauge is no reason to refuse a start or an image.
	if isDamage(err) {
		return nil
	}
	if err != nil {
		return err
	}
	s.metrics.AttachmentObjects.Set(float64(count))
	s.metrics.AttachmentBytes.Set(float64(size))
	s.metrics.DiskUsed.Set(float64(size + s.logBytes.Load() + s.otherBytes.Load()))
	return nil
}
