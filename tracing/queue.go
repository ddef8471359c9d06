package tracing

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

const (
	// batchBytes ends a file. With one more span, it stays under the 4 MiB that collectors take.
	batchBytes = 512 << 10
	maxQueued  = 64 << 20
	extension  = ".spans"
)

// queue holds spans in files, one for each request to the collector. A file is a ScopeSpans
// message, which protobuf lets grow at its end. Nothing is synced: what is written outlasts
// the process, and traces are not worth a wait for the disk.
type queue struct {
	dir  string
	lock *flock.Flock
	// full signals that a file has reached its size.
	full chan struct{}
	// bytes is the size of all the files, and dropped counts the spans that found no room.
	bytes, dropped atomic.Int64

	mu sync.Mutex
	// file is the one that grows, if any does.
	file    *os.File
	written int
	// last is the number of the latest file.
	last   int64
	closed bool
}

// batch is a file that has stopped growing.
type batch struct {
	path     string
	size     int64
	modified time.Time
}

// openQueue takes the first folder under dir that no other process has, with what it holds.
func openQueue(dir string) (*queue, error) {
	if dir == "" {
		return nil, errors.New("Config.Dir must name a folder for the spans that wait")
	}
	q := &queue{full: make(chan struct{}, 1), last: time.Now().UnixNano()}
	for n, locked := 0, false; !locked; n++ {
		q.dir = filepath.Join(dir, strconv.Itoa(n))
		err := os.MkdirAll(q.dir, 0o700)
		if err == nil {
			q.lock = flock.New(filepath.Join(q.dir, "lock"))
			locked, err = q.lock.TryLock()
		}
		if err != nil {
			return nil, err
		}
	}
	for _, b := range q.batches(false) {
		q.bytes.Add(b.size)
	}
	return q, nil
}

func (q *queue) add(span *tracepb.Span) {
	record, err := proto.Marshal(&tracepb.ScopeSpans{Spans: []*tracepb.Span{span}})
	if err != nil || q.bytes.Load() > maxQueued || q.write(record) != nil {
		q.dropped.Add(1)
	}
}

func (q *queue) write(record []byte) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return os.ErrClosed
	}
	if q.file == nil {
		q.last++
		file, err := os.OpenFile(filepath.Join(q.dir, fmt.Sprintf("%020d%s", q.last, extension)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		q.file = file
	}
	n, err := q.file.Write(record)
	q.written += n
	q.bytes.Add(int64(n))
	// No span could be read behind a torn one.
	if err != nil || q.written >= batchBytes {
		q.endFile()
		select {
		case q.full <- struct{}{}:
		default:
		}
	}
	return err
}

func (q *queue) endFile() {
	if q.file != nil {
		_ = q.file.Close()
		q.file, q.written = nil, 0
	}
}

// batches lists the files that have stopped growing, oldest first. With all, the one that grows stops.
func (q *queue) batches(all bool) (found []batch) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if all {
		q.endFile()
	}
	entries, _ := os.ReadDir(q.dir)
	for _, entry := range entries {
		path := filepath.Join(q.dir, entry.Name())
		info, err := entry.Info()
		if err == nil && filepath.Ext(path) == extension && (q.file == nil || path != q.file.Name()) {
			found = append(found, batch{path, info.Size(), info.ModTime()})
		}
	}
	return found
}

// read returns the batch's spans, without a last one that is torn.
func (b batch) read() (*tracepb.ScopeSpans, error) {
	data, err := os.ReadFile(b.path)
	if err != nil {
		return nil, err
	}
	whole := 0
	for {
		_, _, n := protowire.ConsumeField(data[whole:])
		if n < 0 {
			break
		}
		whole += n
	}
	spans := &tracepb.ScopeSpans{}
	return spans, proto.Unmarshal(data[:whole], spans)
}

func (q *queue) remove(b batch) {
	if os.Remove(b.path) == nil {
		q.bytes.Add(-b.size)
	}
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.endFile()
	q.closed = true
	_ = q.lock.Close()
}
