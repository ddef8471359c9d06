package main

import (
	"fmt"
	"os"
	"sync"

	"troupe/tests/compare/peers/chat"
)

// journal appends to a file. The lines that arrive during a sync share the next.
type journal struct {
	mu      sync.Mutex
	pending []byte
	synced  chan struct{}
	wake    chan struct{}
}

func openJournal(path string) (*journal, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	j := &journal{synced: make(chan struct{}), wake: make(chan struct{}, 1)}
	go j.run(file)
	return j, nil
}

// commit returns once a session's line is synced.
func (j *journal) commit(id string, text []byte) {
	j.mu.Lock()
	if len(j.pending) == 0 {
		j.wake <- struct{}{}
	}
	j.pending = fmt.Appendf(j.pending, "%s %s\n", id, text)
	synced := j.synced
	j.mu.Unlock()
	<-synced
}

func (j *journal) run(file *os.File) {
	var group []byte
	for range j.wake {
		j.mu.Lock()
		synced := j.synced
		group, j.pending, j.synced = j.pending, group[:0], make(chan struct{})
		j.mu.Unlock()
		_, err := file.Write(group)
		chat.Check(err)
		chat.Check(file.Sync())
		close(synced)
	}
}
