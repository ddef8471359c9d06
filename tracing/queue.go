package tracing

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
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
	// dropped counts the spans that found no room.
	dropped atomic.Int64

	mu sync.Mutex
	// file is the one that grows, if any does, and growing describes it.
	file    *os.File
	growing batch
	// ended holds the other files, and bytes is the size of them all.
	ended  []batch
	bytes  int64
	closed bool
}

// batch is a file of spans. Its name is the time at which its first span was written.
type batch struct {
	path  string
	size  int64
	begun time.Time
}

// openQueue takes the first folder under dir that no other process has, with what it holds.
func openQueue(dir string) (*queue, error) {
	if dir == "" {
		return nil, errors.New("Config.Dir must name a folder for the spans that wait")
	}
	q := &queue{full: make(chan struct{}, 1)}
	for n, locked := 0, false; !locked; n++ {
		q.dir = filepath.Join(dir, strconv.Itoa(n))
		err := os.MkdirAll(q.dir, 0o700)
		if err == nil {
			q.lock = lockOf(q.dir)
			locked, err = q.lock.TryLock()
		}
		if err != nil {
			return nil, err
		}
	}
	q.take(q.dir)
	return q, nil
}

func lockOf(dir string) *flock.Flock { return flock.New(filepath.Join(dir, "lock")) }

// adopt takes the files in the folders of processes that have ended.
func (q *queue) adopt() {
	root := filepath.Dir(q.dir)
	entries, _ := os.ReadDir(root)
	for _, entry := range entries {
		dir := filepath.Join(root, entry.Name())
		if _, err := strconv.Atoi(entry.Name()); err != nil || dir == q.dir {
			continue
		}
		lock := lockOf(dir)
		if locked, _ := lock.TryLock(); locked {
			q.take(dir)
		}
		_ = lock.Close()
	}
}

// take moves a folder's files into the queue.
func (q *queue) take(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		number, isBatch := strings.CutSuffix(entry.Name(), extension)
		nanoseconds, _ := strconv.ParseInt(number, 10, 64)
		info, err := entry.Info()
		path := filepath.Join(q.dir, entry.Name())
		if err != nil || !isBatch || os.Rename(filepath.Join(dir, entry.Name()), path) != nil {
			continue
		}
		q.mu.Lock()
		q.ended = append(q.ended, batch{path, info.Size(), time.Unix(0, nanoseconds)})
		q.bytes += info.Size()
		q.mu.Unlock()
	}
}

func (q *queue) add(span *tracepb.Span) {
	record, err := proto.Marshal(&tracepb.ScopeSpans{Spans: []*tracepb.Span{span}})
	if err != nil || !q.write(record) {
		q.dropped.Add(1)
	}
}

func (q *queue) write(record []byte) (written bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed || q.bytes+int64(len(record)) > maxQueued {
		return false
	}
	if q.file == nil {
		now := time.Now()
		path := filepath.Join(q.dir, fmt.Sprintf("%020d%s", now.UnixNano(), extension))
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return false
		}
		q.file, q.growing = file, batch{path: path, begun: now}
	}
	n, err := q.file.Write(record)
	q.growing.size += int64(n)
	q.bytes += int64(n)
	// No span could be read behind a torn one.
	if err != nil || q.growing.size >= batchBytes {
		q.endFile()
		select {
		case q.full <- struct{}{}:
		default:
		}
	}
	return err == nil
}

func (q *queue) endFile() {
	if q.file != nil {
		_ = q.file.Close()
		q.file, q.ended = nil, append(q.ended, q.growing)
	}
}

// flush ends the file that grows.
func (q *queue) flush() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.endFile()
}

// batches lists the files that have stopped growing.
func (q *queue) batches() []batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Clone(q.ended)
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
	_ = os.Remove(b.path)
	q.mu.Lock()
	defer q.mu.Unlock()
	if i := slices.Index(q.ended, b); i >= 0 {
		q.ended = slices.Delete(q.ended, i, i+1)
		q.bytes -= b.size
	}
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.endFile()
	q.closed = true
	_ = q.lock.Close()
}
