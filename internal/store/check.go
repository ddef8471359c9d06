package store

import (
	"fmt"
	"math"

	"troupe/messages"
)

// The limits of one write, in bytes.
const (
	// MaxValue bounds an event, a snapshot, a summary and an object.
	MaxValue = 32 << 20
	// MaxEvents bounds the events of a commit together, and a receipt's answer.
	MaxEvents = 256 << 20
	// MaxName bounds a tenant, an id, a route and an rpcId.
	MaxName = 256
)

// Size is about how many bytes the commit writes.
func (c *Commit) Size() int {
	const perRow = 128
	size := perRow + len(c.Summary) + len(c.Snapshot) + 4*perRow*len(c.Citations)
	for _, event := range c.Events {
		size += len(event.Type) + len(event.JSON)
	}
	for _, receipt := range c.Receipts {
		size += perRow + len(receipt.Answer)
	}
	return size
}

// Check returns ErrInvalid for a commit that no store takes.
func (c *Commit) Check() error {
	if err := c.checkEvents(); err != nil {
		return err
	}
	if c.Epoch > math.MaxInt64 || c.Activity > Unfinished {
		return fmt.Errorf("%w: epoch %d or activity %d is out of range", ErrInvalid, c.Epoch, c.Activity)
	}
	if size := max(len(c.Snapshot), len(c.Summary)); size > MaxValue {
		return tooLarge("a snapshot or summary", size, MaxValue)
	}
	for _, r := range c.Receipts {
		if len(r.Answer) > MaxEvents {
			return tooLarge("a receipt", len(r.Answer), MaxEvents)
		}
		if err := checkNames(r.Key.Session.Tenant, r.Key.Session.ID, r.Key.Route, r.Key.RPCID); err != nil {
			return err
		}
	}
	return checkNames(c.Key.Tenant, c.Key.ID)
}

func (c *Commit) checkEvents() error {
	total := 0
	for i, event := range c.Events {
		if want := c.After + 1 + uint64(i); event.Seq != want {
			return fmt.Errorf("%w: event %d stands where %d belongs", ErrInvalid, event.Seq, want)
		}
		if len(event.JSON) > MaxValue {
			return tooLarge("an event", len(event.JSON), MaxValue)
		}
		total += len(event.JSON)
	}
	if total > MaxEvents {
		return tooLarge("a commit", total, MaxEvents)
	}
	return nil
}

// Last is the seq of the log's last event after the commit.
func (c *Commit) Last() uint64 { return c.After + uint64(len(c.Events)) }

// Check returns ErrInvalid for a creation that no store takes.
func (c *Creation) Check() error {
	if c.Key.Tenant == "" || c.Key.ID == "" {
		return fmt.Errorf("%w: a session needs a tenant and an id", ErrInvalid)
	}
	if (c.ParentID == "") != (c.RootID == "") {
		return fmt.Errorf("%w: a child needs both a parent and a root", ErrInvalid)
	}
	if err := checkNames(c.ExternalID); err != nil {
		return err
	}
	return c.Commit.Check()
}

// CheckObject returns ErrInvalid for an object that no store takes.
func CheckObject(id string, data []byte) error {
	if len(data) > MaxValue {
		return tooLarge("an image", len(data), MaxValue)
	}
	return checkNames(id)
}

// Staging is the commit that a call of Stage amounts to.
func Staging(key messages.Key, after uint64, events []messages.Record, citations []Citation) Commit {
	return Commit{Key: key, After: after, Events: events, Citations: citations}
}

func checkNames(names ...string) error {
	for _, name := range names {
		if len(name) > MaxName {
			return tooLarge("an id", len(name), MaxName)
		}
	}
	return nil
}

func tooLarge(what string, size, limit int) error {
	return fmt.Errorf("%w: %s has %d bytes, and the limit is %d", ErrInvalid, what, size, limit)
}
