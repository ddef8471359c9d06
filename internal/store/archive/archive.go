// Package archive is the file that a backup makes, whichever store it comes
// from and whichever it is restored to.
//
// It is streamed both ways, one item in memory at a time. No item is used before
// its checksum has matched, and an archive counts only once its end marker has
// been read, so one that is cut short, damaged or spliced leaves a store empty.
package archive

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"

	"troupe/internal/store"
)

// Version is the version of the format that Write makes.
const Version = store.Format

var (
	// ErrFormat is for a file that is no archive, or one that a newer version wrote.
	ErrFormat = errors.New("the file is not a backup that this version can read")
	// ErrCutShort is for an archive that stops before its end marker.
	ErrCutShort = errors.New("the backup is cut short; use a complete one")
	// ErrDamaged is for an archive whose bytes have changed.
	ErrDamaged = errors.New("the backup is damaged; use another copy")
)

// Progress says how far a backup or a restore has come.
type Progress struct {
	Done, Total store.Totals
	// Bytes counts the archive's bytes so far.
	Bytes int64
	// LostObjects counts the images whose bytes were missing or damaged, and are left out.
	LostObjects uint64
}

// Fraction is how much is done, from 0 to 1.
func (p Progress) Fraction() float64 {
	// An image is about as large as this many events.
	const perObject = 1000
	weigh := func(t store.Totals) float64 { return float64(t.Sessions + t.Events + perObject*t.Objects) }
	if weigh(p.Total) == 0 {
		return 1
	}
	return weigh(p.Done) / weigh(p.Total)
}

// reportEvery is how many bytes pass between two reports of progress.
const reportEvery = 1 << 20

// meter counts items, and reports the first, the last and some between.
type meter struct {
	Progress
	report func(Progress)
	due    int64
}

func (m *meter) count(item store.Item, bytes int64) {
	switch item := item.(type) {
	case store.Totals:
		m.Total = item
	case store.Session:
		m.Done.Sessions++
	case store.Events:
		m.Done.Events += uint64(len(item.Records))
	case store.Object:
		m.Done.Objects++
		if len(item.Data) == 0 {
			m.LostObjects++
		}
	}
	if m.Bytes = bytes; m.report != nil && (bytes >= m.due || item == nil) {
		m.due = bytes + reportEvery
		m.report(m.Progress)
	}
}

// Write writes all that a store holds at this moment to w, while the store goes
// on serving. It calls progress, unless that is nil, about once per MiB and at
// the end. After an error, what it has written lacks the end marker.
func Write(ctx context.Context, w io.Writer, from store.Exporter, progress func(Progress)) error {
	out := &writer{out: bufio.NewWriterSize(w, bufferBytes)}
	m := meter{report: progress}
	if err := out.begin(); err != nil {
		return err
	}
	for item, err := range from.Export(ctx) {
		// One damaged image must not stand in the way of every backup, nor come back from one.
		if object, ok := item.(store.Object); ok && !object.Intact() {
			item = store.Object{ID: object.ID}
		}
		if err == nil {
			err = out.item(item)
		}
		if err != nil {
			return err
		}
		m.count(item, out.bytes)
	}
	if m.Done != m.Total {
		return fmt.Errorf("%w: some sessions lack events; `troupe verify` names them", store.ErrDamaged)
	}
	if err := out.end(); err != nil {
		return err
	}
	m.count(nil, out.bytes)
	return nil
}

// Restore loads an archive into an empty store, which stays empty if it fails.
// It calls progress as Write does.
func Restore(ctx context.Context, r io.Reader, into store.Backups, progress func(Progress)) error {
	return into.Import(ctx, items(ctx, r, progress))
}

// Check reads an archive to its end, and returns what Restore would refuse it for.
func Check(ctx context.Context, r io.Reader, progress func(Progress)) error {
	for _, err := range items(ctx, r, progress) {
		if err != nil {
			return err
		}
	}
	return nil
}

func items(ctx context.Context, r io.Reader, progress func(Progress)) iter.Seq2[store.Item, error] {
	return store.Exporting(func(emit func(store.Item) error) error {
		in := &reader{in: bufio.NewReaderSize(r, bufferBytes)}
		m := meter{report: progress}
		if err := in.begin(); err != nil {
			return err
		}
		for ctx.Err() == nil {
			item, err := in.item()
			if err != nil {
				return err
			}
			if m.count(item, in.bytes); item == nil {
				return nil
			}
			if err := emit(item); err != nil {
				return err
			}
		}
		return ctx.Err()
	})
}
