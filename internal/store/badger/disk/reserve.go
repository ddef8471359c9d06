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
	// Margin is the least free space that ordinary writes leave for compaction.
	Margin = 192 << 20
	// Ballast is the least size of a file that holds space for the day when some
	// other program takes the margin.
	Ballast = 64 << 20
	// floor is room for Badger to fill one memtable and flush it.
	floor = 20 << 20
)

// Reserve decides which writes a disk has room for. Badger writes through
// mapped files, where a full disk is not an error but a SIGBUS.
type Reserve struct {
	dir, path string
	// left is the free space less the margin, as last measured.
	left atomic.Int64

	mu sync.Mutex
	// held is the ballast's size now, and ballast what it should be.
	held, ballast, margin int64
}

// NewReserve returns the reserve of the disk that holds dir, for a database of size bytes.
func NewReserve(dir string, size int64) *Reserve {
	r := &Reserve{dir: dir, path: filepath.Join(dir, "reserve")}
	if info, err := os.Stat(r.path); err == nil {
		r.held = min(info.Size(), allocated(info))
	}
	r.Scale(size)
	return r
}

// Scale fits the reserve to a database of size bytes, since its tables, and so
// its compactions, grow with it.
func (r *Reserve) Scale(size int64) {
	const step, mostExtra = 16 << 20, 448 << 20
	r.mu.Lock()
	defer r.mu.Unlock()
	r.margin = Margin + size/100
	r.ballast = Ballast + min(size/4/step*step, mostExtra)
}

// Full reports whether the latest Measure left no room for ordinary writes.
func (r *Reserve) Full() bool { return r.left.Load() < 0 }

// Left returns the room for ordinary writes as of the latest Measure.
func (r *Reserve) Left() int64 { return max(r.left.Load(), 0) }

// Measure returns the room that there is now. It gives up the ballast when the
// disk is nearly full, and takes it again when there is room.
func (r *Reserve) Measure() (Room, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	room, err := r.room()
	switch {
	case err != nil:
		return Room{}, err
	case r.held > 0 && room.Free < Margin/2:
		r.hold(0)
		room, err = r.room()
	case r.held != r.ballast && room.Free >= room.margin:
		r.hold(r.ballast)
		room, err = r.room()
	}
	r.left.Store(room.Free - room.margin)
	return room, err
}

func (r *Reserve) room() (Room, error) {
	available, err := free(r.dir)
	return Room{Free: available, margin: r.margin + r.ballast - r.held}, err
}

// hold resizes the ballast. Where the file system can't allocate ahead it counts
// as held all the same: trying at every write would not help, and the margin stands.
func (r *Reserve) hold(size int64) {
	file, err := os.OpenFile(r.path, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return
	}
	if size > r.held {
		err = allocate(file, size)
	} else {
		err = file.Truncate(size)
	}
	if err = errors.Join(err, file.Close()); !errors.Is(explain(err), store.ErrFull) {
		r.held = size
	}
}

// Room is the free space at one moment.
type Room struct {
	Free   int64
	margin int64
}

// Take sets size bytes aside for an ordinary write, or returns store.ErrFull.
func (r *Room) Take(size int64) error { return r.take(size, r.margin) }

// TakeUrgently is Take for a write that stops work. It leaves only room for deletions.
func (r *Room) TakeUrgently(size int64) error { return r.take(size, 2*floor) }

func (r *Room) take(size, leave int64) error {
	if err := r.above(leave + size); err != nil {
		return err
	}
	r.Free -= size
	return nil
}

// ForUpkeep returns store.ErrFull if there is no room even to open, close or
// delete, and to rewrite so many bytes of tables meanwhile.
func (r *Room) ForUpkeep(rewrite int64) error { return r.above(floor + rewrite) }

func (r *Room) above(need int64) error {
	if r.Free < need {
		return fmt.Errorf("%w: %d MiB are free and the store needs %d; make room, or delete sessions",
			store.ErrFull, r.Free>>20, need>>20+1)
	}
	return nil
}
