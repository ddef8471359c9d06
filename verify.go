package troupe

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"

	"troupe/actors"
	"troupe/actors/session"
	"troupe/internal/store"
	"troupe/messages"
)

// maxFindings bounds what a [Report] lists.
const maxFindings = 1000

// Report is the result of a verification.
type Report = messages.Report

// Finding is one thing that is wrong with a session.
type Finding = messages.Finding

// Verify is [Storage.Verify] while the host goes on serving.
func (h *Host) Verify(ctx context.Context) (Report, error) { return h.storage().Verify(ctx) }

// Verify replays every log, and holds all that is derived from it against the
// result: head, snapshot, citations and place in its tree. It also hashes every
// cited image. It changes nothing. An error means that it could not finish.
func (s *Storage) Verify(ctx context.Context) (Report, error) {
	v := &verification{db: s.db, report: Report{Findings: []Finding{}}, byKey: map[messages.Key]*claims{}, images: map[string]error{}}
	// The export is one moment's view. It has events in no set order, so they are
	// read again below: up to that moment's heads, they can't have changed.
	for item, err := range s.db.Export(ctx) {
		if err != nil {
			return Report{}, err
		}
		v.gather(item)
	}
	v.countDescendants()
	for _, c := range v.sessions {
		if err := v.check(ctx, c); err != nil {
			return Report{}, err
		}
	}
	return v.report, nil
}

type verification struct {
	db       store.Store
	report   Report
	sessions []*claims
	byKey    map[messages.Key]*claims
	// images holds what is wrong with each one that is stored, or nil.
	images map[string]error
}

// claims is what a store says of one session, apart from the events themselves.
type claims struct {
	store.Session
	events      uint64
	descendants int64
	cited       map[string]int
	// snapshotSeq is 0 if there is no snapshot that a host would use.
	snapshotSeq uint64
	snapshot    [sha256.Size]byte
}

func (v *verification) find(key messages.Key, format string, args ...any) {
	if v.report.Damaged++; v.report.Damaged <= maxFindings {
		v.report.Findings = append(v.report.Findings, Finding{Tenant: key.Tenant, SessionID: key.ID, Text: fmt.Sprintf(format, args...)})
	}
}

func (v *verification) gather(item store.Item) {
	switch item := item.(type) {
	case store.Totals:
		v.report.Sessions, v.report.Events, v.report.Images = item.Sessions, item.Events, item.Objects
	case store.Object:
		v.images[item.ID] = checkImage(item.ID, item.Data)
	case store.Session:
		c := &claims{Session: item}
		v.sessions, v.byKey[item.Key] = append(v.sessions, c), c
	case store.Events:
		v.byKey[item.Key].events += uint64(len(item.Records))
	case store.Snapshot:
		v.gatherSnapshot(v.byKey[item.Key], item.Data)
	case store.Cited:
		c := v.byKey[item.Key]
		if c.cited == nil {
			c.cited = map[string]int{}
		}
		c.cited[item.Ref.AttachmentID] = item.Delta
	}
}

func checkImage(id string, data []byte) error {
	switch {
	case len(data) == 0:
		return fmt.Errorf("the image %s is missing", id)
	case messages.AttachmentID(data) != id:
		return fmt.Errorf("the image %s does not match its hash", id)
	default:
		return nil
	}
}

func (v *verification) gatherSnapshot(c *claims, encoded []byte) {
	var snapshot struct {
		Version int
		State   session.State
	}
	err := messages.Unmarshal(encoded, &snapshot)
	switch {
	case snapshot.Version != 0 && snapshot.Version != session.SnapshotVersion:
	case err != nil:
		v.find(c.Key, "its snapshot can't be read")
	case snapshot.State.Seq > c.Seq:
		v.find(c.Key, "its snapshot is of event %d, past its last, %d", snapshot.State.Seq, c.Seq)
	default:
		c.snapshotSeq, c.snapshot = snapshot.State.Seq, digestOf(&snapshot.State)
	}
}

// digestOf is for values that were decoded from JSON, and so can be encoded.
func digestOf(value any) [sha256.Size]byte {
	encoded, _ := messages.Marshal(value)
	return sha256.Sum256(encoded)
}

func (v *verification) countDescendants() {
	for _, c := range v.sessions {
		if c.ParentID == "" {
			continue
		}
		if v.byKey[c.Key.Sibling(c.ParentID)] == nil {
			v.find(c.Key, "its parent %s is missing", c.ParentID)
		}
		if root := v.byKey[c.Key.Sibling(c.RootID)]; root != nil {
			root.descendants++
		}
	}
}

func (v *verification) check(ctx context.Context, c *claims) error {
	if c.ParentID == "" && c.descendants != c.Descendants {
		v.find(c.Key, "its tree is counted as %d descendants, and has %d", c.Descendants, c.descendants)
	}
	if c.events != c.Seq {
		v.find(c.Key, "its log should have %d events, and has %d", c.Seq, c.events)
		return nil
	}
	r := replay{claims: c, cited: citations{}}
	for page, err := range actors.Pages(ctx, v.db, c.Key, 0, c.Seq) {
		if errors.Is(err, store.ErrNotFound) {
			// It has been deleted since the export.
			return nil
		}
		if err != nil {
			// Only a store that still answers has shown the log to be at fault.
			if _, failure := v.db.Head(ctx, c.Key); failure != nil {
				return failure
			}
		} else {
			err = r.fold(page)
		}
		if err != nil {
			v.find(c.Key, "its log can't be replayed: %v", err)
			return nil
		}
	}
	v.compare(&r)
	return nil
}

// replay is what a session's events alone say of it.
type replay struct {
	claims          *claims
	state           session.State
	cited           citations
	snapshotDiffers bool
}

func (r *replay) fold(page []messages.Record) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("event %d does not follow from those before it: %s", r.state.Seq, actors.PanicText(value))
		}
	}()
	for _, record := range page {
		event, err := record.Event()
		if err != nil {
			return err
		}
		if event.Seq != r.state.Seq+1 {
			return fmt.Errorf("event %d stands where %d belongs", event.Seq, r.state.Seq+1)
		}
		r.state.Apply(event)
		r.cited.add(event.Data)
		if event.Seq == r.claims.snapshotSeq {
			r.snapshotDiffers = digestOf(&r.state) != r.claims.snapshot
		}
	}
	return nil
}

func (v *verification) compare(r *replay) {
	c, summary := r.claims, r.state.Summary()
	if r.snapshotDiffers {
		v.find(c.Key, "its snapshot disagrees with its log")
	}
	if !headAgrees(c, &summary) || c.Activity != actors.ActivityOf(&r.state) {
		v.find(c.Key, "its head disagrees with its log")
	}
	if !maps.EqualFunc(c.cited, r.cited, func(count int, logged store.Citation) bool { return count == logged.Delta }) {
		v.find(c.Key, "its citations disagree with its log")
	}
	for _, ref := range r.cited.refs() {
		err, stored := v.images[ref.AttachmentID]
		if !stored {
			err = checkImage(ref.AttachmentID, nil)
		}
		if err != nil {
			v.find(c.Key, "%v", err)
		}
	}
}

func headAgrees(c *claims, summary *messages.Session) bool {
	stored, err := actors.SummaryOf(c.Head)
	return err == nil && digestOf(&stored) == digestOf(summary) &&
		c.Key.ID == summary.ID && c.ParentID == summary.ParentID && c.RootID == summary.RootID && c.ExternalID == summary.ExternalID
}
