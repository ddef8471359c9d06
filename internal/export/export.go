// Package export writes a session and its descendants as a ZIP archive.
package export

import (
	"archive/zip"
	"context"
	"errors"
	"io"
	"path"
	"regexp"
	"strings"
	"time"

	"troupe/internal/history"
	"troupe/internal/store"
	"troupe/internal/verify"
	"troupe/messages"
)

// Export is a tree of sessions that has been found whole, and can be written.
type Export struct {
	db     store.Store
	heads  []store.Head
	images history.Citations
}

// Prepare reads the logs and attachments of top and its descendants, and fails if any is lost.
func Prepare(ctx context.Context, db store.Store, top store.Head) (*Export, error) {
	e := &Export{db: db}
	for member, err := range history.Tree(ctx, db, top) {
		if err != nil {
			return nil, err
		}
		e.heads = append(e.heads, member.Head)
		err = history.Walk(ctx, db, member.Head.Key, 0, member.Head.Seq, func(record messages.Record) error {
			event, err := record.Event()
			e.images.Add(event.Data)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	for _, cited := range e.images.List() {
		if _, err := e.image(ctx, cited.Ref); err != nil {
			return nil, err
		}
	}
	return e, nil
}

func (e *Export) image(ctx context.Context, ref messages.Ref) ([]byte, error) {
	data, err := e.db.Object(ctx, ref.AttachmentID)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	if err := verify.Image(ref.AttachmentID, data); err != nil {
		return nil, messages.Errorf(messages.HostInternal, "%v, so the export would not be whole; send it again to mend it, or read the events alone", err)
	}
	return data, nil
}

// Write writes the archive.
func (e *Export) Write(ctx context.Context, w io.Writer) error {
	archive := zip.NewWriter(w)
	for _, head := range e.heads {
		if err := e.writeSession(ctx, archive, head); err != nil {
			return err
		}
	}
	for _, cited := range e.images.List() {
		ref := cited.Ref
		data, err := e.image(ctx, ref)
		if err == nil {
			err = addFile(archive, entryName(ref), zip.Store, data)
		}
		if err != nil {
			return err
		}
	}
	return archive.Close()
}

// plainExtension matches an extension that is safe in a path on any system.
var plainExtension = regexp.MustCompile(`\.[A-Za-z0-9]{1,10}$`)

func entryName(ref messages.Ref) string {
	hash := strings.TrimPrefix(ref.AttachmentID, "sha256:")
	if ref.IsFile() {
		return path.Join("files", hash+plainExtension.FindString(ref.Name))
	}
	return path.Join("images", hash+"."+path.Base(ref.MediaType))
}

func (e *Export) writeSession(ctx context.Context, archive *zip.Writer, head store.Head) error {
	summary, err := history.SummaryAt(ctx, e.db, head, head.Seq)
	if err != nil {
		return err
	}
	text, err := messages.Marshal(&summary)
	if err != nil {
		return err
	}
	if err := addFile(archive, path.Join(head.Key.ID, "session.json"), zip.Deflate, append(text, '\n')); err != nil {
		return err
	}
	events, err := createFile(archive, path.Join(head.Key.ID, "events.jsonl"), zip.Deflate)
	if err != nil {
		return err
	}
	return history.Walk(ctx, e.db, head.Key, 0, head.Seq, func(record messages.Record) error {
		_, err := events.Write(record.JSON)
		if err == nil {
			_, err = io.WriteString(events, "\n")
		}
		return err
	})
}

func createFile(archive *zip.Writer, name string, method uint16) (io.Writer, error) {
	return archive.CreateHeader(&zip.FileHeader{Name: name, Method: method, Modified: time.Now()})
}

func addFile(archive *zip.Writer, name string, method uint16, data []byte) error {
	file, err := createFile(archive, name, method)
	if err == nil {
		_, err = file.Write(data)
	}
	return err
}
