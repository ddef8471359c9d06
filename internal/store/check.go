package store

import (
	"fmt"
	"math"

	"troupe/messages"
)

// The limits of one write, in bytes.
const (
	// MaxValue bounds an event, a snapshot, a summary, an object and an agent.
	MaxValue = 32 << 20
	// MaxEvents bounds the events of a commit together, and a receipt's answer.
	MaxEvents = 256 << 20
	// MaxName bounds a tenant, an id, a name, a route and an rpcId.
	MaxName = 256
)

// Size is about how many bytes the commit writes.
func (c *Commit) Size() int {
	const perRow = 128
	size := perRow + len(c.Summary) + len(c.Snapshot) + int(EventBytes(c.Events))
	size += 4*perRow*len(c.Citations) + perRow*len(c.Usage)
	for _, receipt := range c.Receipts {
		size += perRow + len(receipt.Answer)
	}
	return size
}

// EventBytes is what events add to a session's Bytes.
func EventBytes(events []messages.Record) (size int64) {
	for _, event := range events {
		size += int64(len(event.Type) + len(event.JSON))
	}
	return size
}

// AttachmentBytes is what an attachment adds to the Bytes of a session that cites it.
func AttachmentBytes(ref messages.Ref) int64 {
	if ref.Derived == nil {
		return int64(ref.Bytes)
	}
	return int64(ref.Bytes + ref.Derived.Bytes)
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
	if !c.WakeAt.IsZero() && c.WakeAt.UnixMicro() <= 0 {
		return fmt.Errorf("%w: the time to wake, %v, is out of range", ErrInvalid, c.WakeAt)
	}
	for _, citation := range c.Citations {
		if SourceOf(citation.Ref.AttachmentID) != "" {
			return fmt.Errorf("%w: a derived object is cited in place of its source", ErrInvalid)
		}
	}
	if err := CheckUsage(c.Key.Tenant, c.Usage); err != nil {
		return err
	}
	return checkNames(c.Key.ID, c.WaitsFor)
}

// CheckUsage returns ErrInvalid for usage that no store takes.
func CheckUsage(tenant string, usage []Usage) error {
	for _, u := range usage {
		if err := checkNames(u.Agent, u.Model); err != nil {
			return err
		}
	}
	return checkNames(tenant)
}

// CheckUser returns ErrInvalid for a user that no store takes.
func CheckUser(tenant, name string) error {
	if name == "" {
		return fmt.Errorf("%w: a user needs a name", ErrInvalid)
	}
	return checkNames(tenant, name)
}

// CheckAgent returns ErrInvalid for an agent that no store takes.
func CheckAgent(tenant, name string, definition []byte) error {
	if name == "" || len(definition) == 0 {
		return fmt.Errorf("%w: an agent needs a name and a definition", ErrInvalid)
	}
	if len(definition) > MaxValue {
		return tooLarge("an agent", len(definition), MaxValue)
	}
	return checkNames(tenant, name)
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
		return tooLarge("an attachment", len(data), MaxValue)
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
