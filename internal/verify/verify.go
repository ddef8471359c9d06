// Package verify checks that a store agrees with its own logs.
package verify

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"troupe/actors/session"
	"troupe/attachment"
	"troupe/internal/history"
	"troupe/internal/panics"
	"troupe/internal/store"
	"troupe/messages"
)

// maxFindings bounds what a [messages.Report] lists.
const maxFindings = 1000

const (
	headIsLost = "its head is lost"
	mayBeStale = "its latest changes, if it had more, may have been in the damaged bytes"
)

// Store checks every file, session and image. An error means that it could not finish.
func Store(ctx context.Context, db store.Store) (messages.Report, error) {
	v, err := run(ctx, db)
	if err != nil {
		return messages.Report{}, err
	}
	return v.report, nil
}

func run(ctx context.Context, db store.Store) (*verification, error) {
	v := &verification{db: db, report: messages.Report{Findings: []messages.Finding{}}, byKey: map[messages.Key]*claims{}, images: map[string]error{}}
	damaged, err := db.CheckFiles(ctx)
	if err != nil {
		return nil, err
	}
	for _, damage := range damaged {
		v.files = append(v.files, messages.Finding{File: damage.File, Text: damage.Problem})
		v.add(v.files[len(v.files)-1])
	}
	remains, lenient := db.(store.Remains)
	if len(damaged) > 0 && !lenient {
		// A store that is serving refuses to read past damage.
		return v, nil
	}
	if err := v.checkSessions(ctx); err != nil || !lenient {
		return v, err
	}
	return v, v.checkRemains(ctx, remains)
}

func (v *verification) checkSessions(ctx context.Context) error {
	// The export is one moment's view. It has events in no set order, so they are
	// read again below: up to that moment's heads, they can't have changed.
	for item, err := range v.db.Export(ctx) {
		if err != nil {
			return err
		}
		v.gather(item)
	}
	v.countDescendants()
	for _, c := range v.sessions {
		if err := v.check(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

// checkRemains finds the losses that leave a session's remaining records in agreement.
func (v *verification) checkRemains(ctx context.Context, db store.Remains) (err error) {
	v.headless, err = db.Headless(ctx)
	if err != nil {
		return err
	}
	for _, key := range v.headless {
		v.find(key, headIsLost)
	}
	for _, c := range v.sessions {
		c.mayBeStale, err = db.MayBeStale(ctx, c.Key)
		if err != nil {
			return err
		}
		if c.mayBeStale && c.broken == "" {
			v.find(c.Key, mayBeStale)
		}
	}
	return nil
}

type verification struct {
	db       store.Store
	report   messages.Report
	files    []messages.Finding
	sessions []*claims
	byKey    map[messages.Key]*claims
	headless []messages.Key
	// images holds what is wrong with each one that is stored, or nil.
	images map[string]error
}

// claims is what a store says of one session, apart from the events themselves.
type claims struct {
	store.Session
	verdict
	events      uint64
	descendants int64
	cited       map[string]int
	// snapshotSeq is 0 if there is no snapshot that a host would use.
	snapshotSeq uint64
	snapshot    [sha256.Size]byte
}

// verdict is what a salvage needs to know of a session.
type verdict struct {
	// broken says why the log is not whole, or is "".
	broken string
	// mended takes the place of the stored citations if those are bad.
	mended                    []store.Citation
	badSnapshot, badCitations bool
	// deleted is for a head that only the loss of its deletion has brought back.
	deleted, mayBeStale, kept bool
}

func finding(key messages.Key, text string) messages.Finding {
	return messages.Finding{Tenant: key.Tenant, SessionID: key.ID, Text: text}
}

func (v *verification) add(found messages.Finding) {
	v.report.Damaged++
	if v.report.Damaged <= maxFindings {
		v.report.Findings = append(v.report.Findings, found)
	}
}

func (v *verification) find(key messages.Key, format string, args ...any) {
	v.add(finding(key, fmt.Sprintf(format, args...)))
}

func (v *verification) findBroken(c *claims, format string, args ...any) {
	c.broken = fmt.Sprintf(format, args...)
	v.add(finding(c.Key, c.broken))
}

func (v *verification) findBadSnapshot(c *claims, format string, args ...any) {
	c.badSnapshot = true
	v.find(c.Key, format, args...)
}

func (v *verification) gather(item store.Item) {
	switch item := item.(type) {
	case store.Totals:
		v.report.Sessions, v.report.Events, v.report.Images = item.Sessions, item.Events, item.Objects
	case store.Object:
		v.images[item.ID] = Image(item.ID, item.Data)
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
	case store.Deleted:
		if c := v.byKey[item.Key]; c != nil {
			c.deleted = true
		}
	}
}

// Image says what is wrong with the stored bytes of an image, or returns nil.
func Image(id string, data []byte) error {
	switch {
	case len(data) == 0:
		return fmt.Errorf("the image %s is missing", id)
	case messages.AttachmentID(data) != strings.TrimPrefix(id, store.DerivedID(store.SourceOf(id), "")):
		return fmt.Errorf("the image %s does not match its hash", id)
	default:
		return nil
	}
}

func (v *verification) gatherSnapshot(c *claims, encoded []byte) {
	var state session.State
	err := history.DecodeSnapshot(encoded, &state)
	switch {
	case errors.Is(err, history.ErrSnapshotVersion):
	case err != nil:
		v.findBadSnapshot(c, "its snapshot can't be read")
	case state.Seq > c.Seq:
		v.findBadSnapshot(c, "its snapshot is of event %d, past its last, %d", state.Seq, c.Seq)
	default:
		c.snapshotSeq, c.snapshot = state.Seq, digestOf(&state)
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
		v.findBroken(c, "its log should have %d events, and has %d", c.Seq, c.events)
		return nil
	}
	r := replay{claims: c, fold: history.Fold{Citations: new(history.Citations)}}
	damage := history.Walk(ctx, v.db, c.Key, 0, c.Seq, r.apply)
	if damage == nil {
		v.compare(&r)
		return v.checkCited(ctx, c.Key, r.fold.Citations.List())
	}
	// The log is at fault only if the store still answers, and still has the session.
	_, err := v.db.Head(ctx, c.Key)
	if err == nil {
		v.findBroken(c, "its log can't be replayed: %v", damage)
	} else if !errors.Is(err, store.ErrNotFound) {
		return err
	}
	return nil
}

// replay is what a session's events alone say of it.
type replay struct {
	claims          *claims
	fold            history.Fold
	snapshotDiffers bool
}

func (r *replay) apply(record messages.Record) (err error) {
	state := &r.fold.State
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("event %d does not follow from those before it: %s", state.Seq, panics.Text(value))
		}
	}()
	err = r.fold.Apply(record)
	if err == nil && state.Seq == r.claims.snapshotSeq {
		r.snapshotDiffers = digestOf(state) != r.claims.snapshot
	}
	return err
}

func (v *verification) compare(r *replay) {
	c, summary := r.claims, r.fold.State.Summary()
	if r.snapshotDiffers {
		v.findBadSnapshot(c, "its snapshot disagrees with its log")
	}
	if !headAgrees(c, &summary) || c.Activity != history.Activity(&r.fold.State) {
		v.findBroken(c, "its head disagrees with its log")
	}
	if !maps.EqualFunc(c.cited, *r.fold.Citations, func(count int, logged store.Citation) bool { return count == logged.Delta }) {
		v.find(c.Key, "its citations disagree with its log")
		c.badCitations, c.mended, c.cited = true, r.fold.Citations.List(), map[string]int{}
		for _, citation := range c.mended {
			c.cited[citation.Ref.AttachmentID] = citation.Delta
		}
	}
}

// checkCited finds the attachments that a session has lost, with what was made from its files.
func (v *verification) checkCited(ctx context.Context, key messages.Key, citations []store.Citation) error {
	for _, cited := range citations {
		ids, err := v.objectsOf(ctx, cited.Ref)
		if err != nil {
			return err
		}
		for _, id := range ids {
			problem, stored := v.images[id]
			if !stored {
				problem = Image(id, nil)
			}
			if problem != nil {
				v.find(key, "%v", problem)
			}
		}
	}
	return nil
}

func (v *verification) objectsOf(ctx context.Context, ref messages.Ref) ([]string, error) {
	if !ref.IsFile() {
		return []string{ref.AttachmentID}, nil
	}
	index := store.DerivedID(ref.AttachmentID, ref.Derived.Index)
	data, err := v.db.Object(ctx, index)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	var made []string
	if Image(index, data) == nil {
		made, err = attachment.MadeFrom(data)
		if err != nil {
			return nil, err
		}
	}
	return slices.Compact(append([]string{index, ref.AttachmentID}, made...)), nil
}

func headAgrees(c *claims, summary *messages.Session) bool {
	stored, err := history.Summary(c.Head)
	if history.LacksQuestions(&stored) {
		summary = new(history.ForHead(*summary))
	}
	if stored.FollowsParent == nil {
		// A head of format 1 does not say.
		stored.FollowsParent = summary.FollowsParent
	}
	if stored.SettingsSeqs == nil {
		// Nor does one of format 2 have these.
		stored.SettingsSeqs, stored.Run = summary.SettingsSeqs, summary.Run
	}
	return err == nil && digestOf(&stored) == digestOf(summary) &&
		c.Key.ID == summary.ID && c.ParentID == summary.ParentID && c.RootID == summary.RootID && c.ExternalID == summary.ExternalID
}
