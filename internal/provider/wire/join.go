package wire

import (
	"io"
	"time"
)

const (
	// joinWindow is how long a piece of a trickling reply waits for others to join it.
	joinWindow = 35 * time.Millisecond
	// joinAfter is how much of a reply is never held, so that neither its start nor a quick reply is slowed.
	joinAfter = 100 * time.Millisecond
	// A read that took longer than waitedFor had to wait for the service.
	waitedFor = time.Millisecond
)

// joiner reads a reply that trickles in fewer, larger pieces. Waking for each token, reading it
// and writing it to a subscriber is nearly all that a reply costs.
//
// It pauses only after a read that had to wait, when nothing is left unread. So it never falls
// behind a fast model, and holds no piece for longer than one window.
type joiner struct {
	body io.Reader
	// began is when the first piece was passed on. Encrypted reasoning may come long before that.
	began time.Time
	// paused says that the last read ended with a pause. What the next one brings has waited
	// through that already, however long the read takes.
	paused bool
}

func (j *joiner) Read(p []byte) (int, error) {
	start := time.Now()
	n, err := j.body.Read(p)
	// Nothing would join the pieces of a model that is slower than the window.
	waited := time.Since(start)
	trickles := waited > waitedFor && waited < joinWindow
	j.paused = !j.paused && err == nil && trickles && !j.began.IsZero() && start.Sub(j.began) > joinAfter
	if j.paused {
		time.Sleep(joinWindow)
	}
	return n, err
}

// notePiece is told of each piece that is passed on.
func (j *joiner) notePiece() {
	if j.began.IsZero() {
		j.began = time.Now()
	}
}
