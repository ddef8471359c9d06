package openai

import (
	"cmp"
	"iter"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"troupe/messages"
	"troupe/server/internal/gate"
)

const (
	defaultLimit = 20
	// maxPageBytes ends a page early, at its next object.
	maxPageBytes = 16 << 20
)

// Paging has the parameters of every list. huma reads only embedded types that are exported.
type Paging struct {
	After string `query:"after"`
	Limit int    `query:"limit" minimum:"1" maximum:"100"`
	Order string `query:"order" enum:"asc,desc"`
}

func (p Paging) latestFirst() bool { return p.Order != "asc" }

func (p Paging) limit() int { return cmp.Or(p.Limit, defaultLimit) }

func (p Paging) unknownCursor() error {
	return messages.Invalid("after is %.80q, which is not in this list; if it was deleted, begin the list again", p.After)
}

// Identity is the field by which an object is a cursor.
type Identity struct {
	ID string `json:"id"`
}

func (i Identity) id() string { return i.ID }

type identified interface{ id() string }

type page struct {
	Object  string           `json:"object"`
	Data    []jsontext.Value `json:"data"`
	FirstID *string          `json:"first_id"`
	LastID  *string          `json:"last_id"`
	HasMore bool             `json:"has_more"`
}

// sendPage sends the first of objects, which are in the page's order and begin after its cursor.
func sendPage[T identified](c *gate.Call, p Paging, objects iter.Seq2[T, error]) error {
	answer, size := page{Object: "list"}, 0
	for object, err := range objects {
		if err != nil {
			return err
		}
		if len(answer.Data) == p.limit() || size > maxPageBytes {
			answer.HasMore = true
			break
		}
		text, err := messages.Marshal(object)
		if err != nil {
			return err
		}
		answer.Data, size, answer.LastID = append(answer.Data, text), size+len(text), new(object.id())
		answer.FirstID = cmp.Or(answer.FirstID, answer.LastID)
	}
	return send(c, answer)
}

// sendPageOf sends a page of a whole list, which is oldest first. show makes the object of each entry that the page has.
func sendPageOf[E any, T identified](c *gate.Call, p Paging, list []E, idOf func(E) string, show func(E) (T, error)) error {
	if p.latestFirst() {
		slices.Reverse(list)
	}
	cursor := slices.IndexFunc(list, func(entry E) bool { return idOf(entry) == p.After })
	if p.After != "" && cursor < 0 {
		return p.unknownCursor()
	}
	return sendPage(c, p, func(yield func(T, error) bool) {
		for _, entry := range list[cursor+1:] {
			if !yield(show(entry)) {
				return
			}
		}
	})
}
