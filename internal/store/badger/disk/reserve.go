package disk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"troupe/internal/store"
)

const (
	// Margin is the free space that ordinary writes leave for compaction.
	Margin = 192 << 20
	// Ballast is the size of a file that holds space for the day when some other
	// program takes the margin.
	Ballast = 64 << 20
	// floor is room for Badger to fill one memtable and flush it.
	floor = 20 << 20
)

// Reserve decides which writes a disk has room for. Badger writes through
// mapped files, where a full disk is not an error but a SIGBUS.
type Reserve struct {
	dir, ballast string
	full         atomic.Bool

	mu    sync.Mutex
	held  bool
	extra int64
}

// NewReserve returns the reserve of the disk that holds dir.
func NewReserve(dir string) *Reserve {
	r := &Reserve{dir: dir, ballast: filepath.Join(dir, "reserve")}
	info, err := os.Stat(r.ballast)
	r.held = err == nil && allocated(info) >= Ballast
	return r
}

// Scale widens the margin for a database of size bytes, whose tables, and so
// whose compactions, grow with it.
func (r *Reserve) Scale(size int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.extra = size / 100
}

// Full reports whether the latest Measure left no room for ordinary writes.
func (r *Reserve) Full() bool { return r.full.Load() }

// Measure returns the room that there is now. It gives up the ballast when the
// disk is nearly full, and takes it again when there is room.
func (r *Reserve) Measure() (Room, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	room, err := r.room()
	switch {
	case err != nil:
		return Room{}, err
	case r.held && room.Free < Ballast:
		r.held = os.Remove(r.ballast) != nil
		room, err = r.room()
	case !r.held && room.Free > room.margin:
		r.takeBallast()
		room, err = r.room()
	}
	r.full.Store(room.Free < room.margin)
	return room, err
}

func (r *Reserve) room() (Room, error) {
	available, err := free(r.dir)
	room := Room{Free: available, margin: Margin + r.extra}
	if !r.held {
		room.margin += Ballast
	}
	return room, err
}

// takeBallast counts the ballast as held where the file system can't allocate
// ahead: trying at every write would not help, and the margin still stands.
func (r *Reserve) takeBallast() {
	file, err := os.OpenFile(r.ballast, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return
	}
	err = errors.Join(allocate(file, Ballast), file.Close())
	r.held = !errors.Is(explain(err), store.ErrFull)
}

// Room is the free space at one moment.
type Room struct {
	Free   int64
	margin int64
}

// Take sets size bytes aside for an ordinary write, or returns store.ErrFull.
func (r *Room) Take(size int64) error {
	if err := r.above(r.margin + size); err != nil {
		return err
	}
	r.Free -= size
	return nil
}

// ForUpkeep returns store.ErrFull if there is no room even to open, close or delete.
func (r *Room) ForUpkeep() error { return r.above(floor) }

func (r *Room) above(need int64) error {
	if r.Free < need {
		return fmt.Errorf("%w: %d MiB are free and %d are needed; delete sessions or make room",
			store.ErrFull, r.Free>>20, need>>20+1)
	}
	return nil
}
