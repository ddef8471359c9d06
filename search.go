package troupe

import (
	"context"
	"strings"

	"troupe/internal/history"
	"troupe/internal/store"
	"troupe/messages"
)

// maxSearched is how many sessions one request looks through. Titles have no index,
// so a page of results ends there, and its cursor leads on.
const maxSearched = 10_000

func checkList(request messages.ListRequest) error {
	switch {
	case request.Limit < 0 || request.Limit > MaxListLimit:
		return messages.Invalid("limit must be from 1 to %d", MaxListLimit)
	case request.Order != "" && request.Order != messages.OrderCreated && request.Order != messages.OrderUpdated:
		return messages.Invalid(`order is %.40q; it must be "created" or "updated"`, request.Order)
	case request.ExternalID != "" && request.Search != "":
		return messages.Invalid("give externalId or q, not both")
	}
	return nil
}

// search returns a page of the heads whose title has text, and the next page's cursor.
func (t *Tenant) search(ctx context.Context, query store.Query, text string) (found []store.Head, next string, err error) {
	if text == "" {
		return t.host.store.List(ctx, query)
	}
	text = strings.ToLower(text)
	scan := query
	scan.Limit = MaxListLimit
	for searched := 0; searched < maxSearched; searched += scan.Limit {
		var heads []store.Head
		heads, scan.Cursor, err = t.host.store.List(ctx, scan)
		if err != nil {
			return nil, "", err
		}
		for _, head := range heads {
			view, err := history.Summary(head)
			if err != nil {
				return nil, "", err
			}
			if strings.Contains(strings.ToLower(view.Title), text) {
				found = append(found, head)
			}
			if len(found) > query.Limit {
				found, next = query.Page(found)
				return found, next, nil
			}
		}
		if scan.Cursor == "" {
			break
		}
	}
	return found, scan.Cursor, nil
}
