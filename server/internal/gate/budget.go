package gate

import (
	"context"
	"slices"

	"golang.org/x/sync/semaphore"
)

// The sizes that sort bodies into classes.
const (
	// FreeBytes is the most that a body may have and never wait.
	FreeBytes = 64 << 10
	// DocumentBytes covers long texts and screenshots, and PhotoBytes the largest image.
	DocumentBytes = 2 << 20
	PhotoBytes    = 48 << 20
	// documentRoom is how many bytes of the first class are in memory at once.
	documentRoom = 32 << 20
)

// Budget bounds the bodies in memory. Each class of size has room of its own, so a
// body waits only behind bodies of a similar size. A body that grows takes room in the
// next class before it frees the last. None moves to a smaller class, so they can't deadlock.
type Budget []Class

// Class is the room that bodies of up to one size share.
type Class struct {
	UpTo int64
	Room *semaphore.Weighted
}

// newBudget returns the server's budget divided by shares, but large enough for any one body.
func (g *Gate) newBudget(shares int64) Budget {
	class := func(upTo, room int64) Class { return Class{upTo, semaphore.NewWeighted(max(upTo, room/shares))} }
	return Budget{
		class(DocumentBytes, documentRoom),
		class(PhotoBytes, g.config.MaxUploadBytes),
		class(max(g.Bodies.Images, PhotoBytes), 0),
	}
}

func (b Budget) classOf(size int64) Class {
	return b[slices.IndexFunc(b, func(c Class) bool { return size <= c.UpTo })]
}

// reserve waits for room in each of the budgets that is not nil.
func reserve(ctx context.Context, size int64, budgets ...Budget) (release func(), err error) {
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
		room := b.classOf(size).Room
		if err := room.Acquire(ctx, size); err != nil {
			release()
			return nil, err
		}
		held = append(held, room)
	}
	return release, nil
}
