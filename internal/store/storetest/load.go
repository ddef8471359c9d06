package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"troupe/internal/store"
	"troupe/internal/testenv"
	"troupe/messages"
)

var loadTests = map[string]func(*Fixture){
	"LargestCommits":        largestCommits,
	"LargestTree":           largestTree,
	"ManyCitationsAtOnce":   manyCitationsAtOnce,
	"OneRivalWins":          func(f *Fixture) { Rivals(f, f.Store) },
	"CollectSparesTheCited": func(f *Fixture) { RaceCollect(f, f.Store) },
}

// Scale returns full with -big, and a part of it otherwise.
func Scale(full, divisor int) int {
	switch {
	case *Big:
		return full
	case testenv.Race:
		return max(full/divisor/4, 1)
	}
	return max(full/divisor, 1)
}

func (f *Fixture) concurrently(n int, run func(i int) error) {
	f.T.Helper()
	var group errgroup.Group
	group.SetLimit(32)
	for i := range n {
		group.Go(func() error { return run(i) })
	}
	f.NoError(group.Wait())
}

func largestCommits(f *Fixture) {
	large := Records(0, 1, Scale(store.MaxValue, 8))[0].JSON
	for i, events := range [][]messages.Record{
		Records(1, Scale(256, 8), 250_000),
		Records(1, Scale(64, 16), 4<<20),
		Records(1, Scale(8, 8), len(large)),
		Records(1, 20_000, 200),
	} {
		id := strconv.Itoa(i)
		f.Make(Root(id))
		f.Commit(store.Commit{Key: Key(id), Epoch: 1, After: 1, Events: events})
		same := slices.EqualFunc(events, f.LogOf(id)[1:], func(a, b messages.Record) bool {
			return a.Seq == b.Seq && bytes.Equal(a.JSON, b.JSON)
		})
		f.True(same, "commit %d", i)
	}
	f.Make(Root("a"))
	for _, value := range [][]byte{large, large[1 : len(large)/2], []byte("small")} {
		r := receipt("a", "r", string(value))
		f.Commit(store.Commit{Key: Key("a"), Epoch: 1, After: 1, Summary: value, Snapshot: value, Receipts: []store.Receipt{r}})
		snapshot, err := f.Snapshot(f.T.Context(), Key("a"))
		f.NoError(err)
		f.True(bytes.Equal(value, snapshot) && bytes.Equal(value, f.HeadOf("a").Summary) && f.answer(r) == string(value))
	}
	f.Len(drain(f, f.All(f.T.Context())), 5)
}

func largestTree(f *Fixture) {
	f.Make(Root("root"), Child("middle", "root", "root"))
	f.concurrently(999, func(i int) error {
		c := Child(messages.ChildID("root", uint64(i)), []string{"root", "middle"}[i%2], "root")
		c.Activity = store.Parked
		return f.Create(f.T.Context(), c)
	})
	f.ErrorIs(f.Create(f.T.Context(), Child("extra", "root", "root")), store.ErrTreeFull)
	f.Len(f.Drop("root"), 1001)
	f.Empty(drain(f, f.All(f.T.Context())))
	f.Empty(drain(f, f.Active(f.T.Context(), Tenant)))
}

// A full inbox that is cleared lets go of 256 times 20 images in one commit.
func manyCitationsAtOnce(f *Fixture) {
	c := Root("a")
	for i := range Scale(256*20, 16) {
		c.Citations = append(c.Citations, Cite(fmt.Sprintf("sha256:%064x", i), 1)...)
	}
	f.concurrently(len(c.Citations), func(i int) error {
		return f.PutObject(f.T.Context(), c.Citations[i].Ref.AttachmentID, []byte("image"))
	})
	f.Make(c)
	f.Zero(f.Sweep())
	f.Drop("a")
	f.Equal(len(c.Citations), f.Sweep())
}

// Rivals has writers on the nodes of one store compete for the same id, external
// id, receipt, seq and place in a tree. Each time exactly one may win.
func Rivals(f *Fixture, nodes ...store.Store) {
	ctx := f.T.Context()
	for round := range Scale(100, 12) {
		id := strconv.Itoa(round)
		contest := func(lost error, try func(node store.Store, own string) error) {
			var wins atomic.Int32
			f.concurrently(6, func(i int) error {
				err := try(nodes[i%len(nodes)], messages.NewSessionID())
				if err == nil {
					wins.Add(1)
				}
				return unless(err, lost)
			})
			f.EqualValues(1, wins.Load(), "%v", lost)
		}
		contest(store.ErrExists, func(node store.Store, _ string) error { return node.Create(ctx, Root(id)) })
		contest(store.ErrFenced, func(node store.Store, _ string) error {
			_, err := Append(node, Next(id, 1, 1))
			return err
		})
		contest(store.ErrExternalID, func(node store.Store, own string) error {
			c := Root(own)
			c.ExternalID = id
			return node.Create(ctx, c)
		})
		contest(store.ErrRepeated, func(node store.Store, own string) error {
			c := Root(own)
			c.ExternalID, c.Receipts = "repeated "+id, []store.Receipt{receipt("", id, own)}
			return node.Create(ctx, c)
		})
		contest(store.ErrTreeFull, func(node store.Store, own string) error {
			c := Child(own, id, id)
			c.MaxChildren = 1
			return node.Create(ctx, c)
		})
		contest(store.ErrNotFound, func(node store.Store, own string) error {
			if err := node.Create(ctx, Child(own, id, id)); err != nil {
				return err
			}
			_, err := node.Delete(ctx, Key(id))
			return err
		})
	}
	for _, head := range drain(f, f.All(ctx)) {
		f.Empty(head.ParentID, "a child outlived its parent")
	}
}

func unless(err error, expected ...error) error {
	if slices.ContainsFunc(expected, func(target error) bool { return errors.Is(err, target) }) {
		return nil
	}
	return err
}

// RaceCollect collects without pause on the nodes of one store, while they
// upload, cite, fork and delete a few images. A cited image must stay readable.
func RaceCollect(f *Fixture, nodes ...store.Store) {
	ctx, stop := context.WithCancel(f.T.Context())
	var collectors errgroup.Group
	for _, node := range nodes {
		collectors.Go(func() error { return CollectUntil(ctx, node) })
	}
	f.concurrently(4, func(worker int) error {
		for round := range Scale(1000, 25) {
			id := fmt.Sprint(worker, "-", round)
			if err := CiteAndDelete(ctx, nodes[round%len(nodes)], id, round); err != nil {
				return err
			}
		}
		return nil
	})
	stop()
	f.NoError(collectors.Wait())
	f.Sweep()
	for i := range contested {
		f.False(f.Holds(Contested(i)))
	}
}

const contested = 7

// Contested names one of the few images that [CiteAndDelete] uses.
func Contested(i int) string { return "image" + strconv.Itoa(i%contested) }

// CollectUntil collects everything uncited, over and over, until ctx ends.
func CollectUntil(ctx context.Context, s store.Store) error {
	for ctx.Err() == nil {
		if _, err := s.Collect(ctx, time.Now().Add(time.Hour), keepNone); err != nil && ctx.Err() == nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Millisecond):
		}
	}
	return nil
}

// CiteAndDelete takes a new session through citing one image in a fork and
// another in a commit, checks that both are stored, and deletes it.
func CiteAndDelete(ctx context.Context, s store.Store, id string, round int) error {
	staged, appended := Contested(round), Contested(round+3)
	upload := func(image string, cite func() error) error {
		for {
			if err := s.PutObject(ctx, image, []byte(image)); err != nil {
				return err
			}
			if err := cite(); !errors.Is(err, store.ErrObjectGone) {
				return err
			}
		}
	}
	err := errors.Join(
		upload(staged, func() error { return s.Stage(ctx, Key(id), 0, Records(0, 2, 40), Cite(staged, 1)) }),
		s.Create(ctx, published(id, 2)),
		upload(appended, func() error {
			c := Next(id, 3, 1)
			c.Citations = Cite(appended, 1)
			_, err := Append(s, c)
			return err
		}),
	)
	for _, image := range []string{staged, appended} {
		if data, failure := s.Object(ctx, image); err == nil && string(data) != image {
			err = errors.Join(fmt.Errorf("the cited %s reads as %q", image, data), failure)
		}
	}
	_, failure := s.Delete(ctx, Key(id))
	return errors.Join(err, failure)
}
