package wire

import (
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// paced has one byte ready for each pace that has passed, and gives one at a time, as TLS gives one record.
type paced struct {
	start       time.Time
	pace        time.Duration
	read, total int
}

func (p *paced) due() time.Time { return p.start.Add(time.Duration(p.read) * p.pace) }

func (p *paced) Read([]byte) (int, error) {
	if p.read == p.total {
		return 0, io.EOF
	}
	p.read++
	time.Sleep(time.Until(p.due()))
	return 1, nil
}

func TestOnlyTheLaterPiecesOfATrickleAreHeld(t *testing.T) {
	for name, c := range map[string]struct {
		pace          time.Duration
		silent, total int
		// wakes is how often a piece came later than the one before it.
		wakes   int
		longest time.Duration
	}{
		"a trickle":             {10 * time.Millisecond, 0, 300, 84, joinWindow},
		"a quick reply":         {2 * time.Millisecond, 0, 40, 40, 0},
		"a slow model":          {50 * time.Millisecond, 0, 20, 20, 0},
		"keep-alives, and text": {10 * time.Millisecond, 50, 55, 55, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				body := &paced{start: time.Now(), pace: c.pace, total: c.total}
				j, wakes, longest, last := &joiner{body: body}, 0, time.Duration(0), time.Now()
				for range c.total {
					_, err := j.Read(nil)
					require.NoError(t, err)
					if body.read > c.silent {
						j.notePiece()
					}
					if time.Since(last) > 0 {
						wakes++
					}
					longest, last = max(longest, time.Since(body.due())), time.Now()
				}
				require.Equal(t, c.wakes, wakes)
				require.Equal(t, c.longest, longest)
			})
		})
	}
}

// sluggish gives a byte for each pace that has passed, and takes 2 ms even over those that are there.
type sluggish struct{ paced }

func (s *sluggish) Read(p []byte) (int, error) {
	n, err := s.paced.Read(p)
	time.Sleep(2 * time.Millisecond)
	more := int(time.Since(s.due()) / s.pace)
	s.read += more
	return n + more, err
}

// A read can be slow with bytes in hand: it loses its core, or waits for the rest of an HTTP chunk.
func TestWhatCameDuringAPauseIsNotHeldAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		body := &sluggish{paced{start: time.Now(), pace: 10 * time.Millisecond, total: 1000}}
		j := &joiner{body: body}
		for body.read < 100 {
			oldest := body.due().Add(body.pace)
			_, err := j.Read(nil)
			require.NoError(t, err)
			j.notePiece()
			require.LessOrEqual(t, time.Since(oldest), 50*time.Millisecond, "at piece %d", body.read)
		}
	})
}
