package troupe

import (
	"archive/zip"
	"context"
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"troupe/actors"
	"troupe/actors/session"
	"troupe/internal/store"
	"troupe/messages"
)

// Export is [Storage.Export] for one of the tenant's sessions. It may also return w's error.
func (t *Tenant) Export(ctx context.Context, w io.Writer, id string) error {
	e, err := planExport(ctx, t.tree.Store, t.key(id))
	if err != nil {
		return t.refuse(id, err)
	}
	return e.write(ctx, w)
}

// Export writes a session and its descendants as a ZIP archive. Each has a folder,
// named by its id, with session.json and events.jsonl; images holds what they
// cite, named by hash. If any of that is lost, it fails before it writes anything.
func (s *Storage) Export(ctx context.Context, w io.Writer, tenant, id string) error {
	e, err := planExport(ctx, s.db, messages.Key{Tenant: tenant, ID: id})
	if errors.Is(err, store.ErrNotFound) {
		return messages.Errorf(messages.SessionNotFound, "the tenant %.80q has no session %.80q", tenant, id)
	}
	if err != nil {
		return err
	}
	return e.write(ctx, w)
}

type export struct {
	db     store.Store
	heads  []store.Head
	images []messages.Ref
}

func planExport(ctx context.Context, db store.Store, key messages.Key) (*export, error) {
	if !messages.IsSessionID(key.ID) {
		return nil, store.ErrNotFound
	}
	top, err := db.Head(ctx, key)
	if err != nil {
		return nil, err
	}
	heads, _, err := treeOf(ctx, db, top)
	if err != nil {
		return nil, err
	}
	e, cited := &export{db: db, heads: heads}, citations{}
	for _, head := range e.heads {
		err := e.eachRecord(ctx, head, func(record messages.Record) error {
			event, err := record.Event()
			cited.add(event.Data)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	e.images = cited.refs()
	for _, ref := range e.images {
		if _, err := e.image(ctx, ref); err != nil {
			return nil, err
		}
	}
	return e, nil
}

func (e *export) eachRecord(ctx context.Context, head store.Head, visit func(messages.Record) error) error {
	for page, err := range actors.Pages(ctx, e.db, head.Key, 0, head.Seq) {
		if err != nil {
			return err
		}
		for _, record := range page {
			if err := visit(record); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *export) image(ctx context.Context, ref messages.Ref) ([]byte, error) {
	data, err := e.db.Object(ctx, ref.AttachmentID)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	if err := checkImage(ref.AttachmentID, data); err != nil {
		return nil, messages.Errorf(messages.HostInternal, "%v, so the export would not be whole; send that image again to mend it, or read the events alone", err)
	}
	return data, nil
}

func (e *export) write(ctx context.Context, w io.Writer) error {
	archive := zip.NewWriter(w)
	for _, head := range e.heads {
		if err := e.writeSession(ctx, archive, head); err != nil {
			return err
		}
	}
	for _, ref := range e.images {
		data, err := e.image(ctx, ref)
		if err == nil {
			name := strings.TrimPrefix(ref.AttachmentID, "sha256:") + "." + path.Base(ref.MediaType)
			err = addFile(archive, path.Join("images", name), zip.Store, data)
		}
		if err != nil {
			return err
		}
	}
	return archive.Close()
}

func (e *export) writeSession(ctx context.Context, archive *zip.Writer, head store.Head) error {
	if err := addFile(archive, path.Join(head.Key.ID, "session.json"), zip.Deflate, append(head.Summary, '\n')); err != nil {
		return err
	}
	events, err := createFile(archive, path.Join(head.Key.ID, "events.jsonl"), zip.Deflate)
	if err != nil {
		return err
	}
	return e.eachRecord(ctx, head, func(record messages.Record) error {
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

// citations counts how often a run of events cites each image that it still cites.
type citations map[string]store.Citation

func (c citations) add(data messages.Payload) {
	content, delta := session.Cited(data)
	for _, ref := range messages.Citations(content) {
		if count := c[ref.AttachmentID].Delta + delta; count == 0 {
			delete(c, ref.AttachmentID)
		} else {
			c[ref.AttachmentID] = store.Citation{Ref: ref, Delta: count}
		}
	}
}

func (c citations) refs() (refs []messages.Ref) {
	for _, id := range slices.Sorted(maps.Keys(c)) {
		refs = append(refs, c[id].Ref)
	}
	return refs
}
