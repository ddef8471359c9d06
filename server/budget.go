package server

import (
	"context"
	"slices"

	"golang.org/x/sync/semaphore"
)

// The sizes that sort bodies into classes.
const (
	// freeBytes is the most that a body may have and never wait.
	freeBytes = 64 << 10
	// documentBytes covers long texts and screenshots, and photoBytes the largest image.
	documentBytes = 2 << 20
	photoBytes    = 48 << 20
	// documentRoom is how many bytes of the first class are in memory at once.
	documentRoom = 32 << 20
)

// budget bounds the bodies in memory. Each class of size has room of its own, so a
// body waits only for its like. One that grows takes room in the next class before
// it gives up the last; since none goes the other way, they can't deadlock.
type budget []class

type class struct {
	upTo int64
	room *semaphore.Weighted
}

// newBudget returns one of so many shares of the server's budget. Any body fits it.
func (s *Server) newBudget(shares int64) budget {
	class := func(upTo, room int64) class { return class{upTo, semaphore.NewWeighted(max(upTo, room/shares))} }
	return budget{
		class(documentBytes, documentRoom),
		class(photoBytes, s.config.MaxUploadBytes),
		class(max(s.bodies.images, photoBytes), 0),
	}
}

func (b budget) classOf(size int64) class {
	return b[slices.IndexFunc(b, func(c class) bool { return size <= c.upTo })]
}

// reserve waits for room in each of the budgets that is not nil.
func reserve(ctx context.Context, size int64, budgets ...budget) (release func(), err error) {
	var held []*semaphore.Weighted
	release = func() {
		for _, room := range held {
			room.Release(size)
		}
	}
	for _, b := range budgets {
		if b == nil {
			continue
		}
		room := b.classOf(size).room
		if err := room.Acquire(ctx, size); err != nil {
			release()
			return nil, err
		}
		held = append(held, room)
	}
	return release, nil
}
