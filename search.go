package troupe

import (
	"context"
	"errors"
	"slices"
	"strings"

	"troupe/internal/history"
	"troupe/internal/store"
	"troupe/messages"
)

// maxSearched is how many sessions one request looks through. Only users have an index,
// so a page of results ends there, and its cursor leads on.
const maxSearched = 10_000

var (
	statuses   = []messages.Status{messages.Idle, messages.Running, messages.Waiting}
	endReasons = []messages.TurnEndReason{
		messages.EndCompleted, messages.EndMaxTokens, messages.EndMaxSteps, messages.EndBudget, messages.EndAborted, messages.EndError,
	}
)

func checkList(request messages.ListRequest) error {
	switch {
	case request.Limit < 0 || request.Limit > MaxListLimit:
		return messages.Invalid("limit must be from 1 to %d", MaxListLimit)
	case request.Order != "" && request.Order != messages.OrderCreated && request.Order != messages.OrderUpdated:
		return messages.Invalid(`order is %.40q; it must be "created" or "updated"`, request.Order)
	case request.ExternalID != "" && request.Search != "":
		return messages.Invalid("give externalId or q, not both")
	case request.Status != "" && !slices.Contains(statuses, request.Status):
		return messages.Invalid("status is %.40q; it must be one of %q", request.Status, statuses)
	case request.LastRun != "" && !slices.Contains(endReasons, request.LastRun):
		return messages.Invalid("lastRun is %.40q; it must be one of %q", request.LastRun, endReasons)
	case request.User != "" && messages.CheckUser(request.User) != nil:
		return messages.CheckUser(request.User)
	case request.Agent != "" && messages.CheckAgentName(request.Agent) != nil:
		return messages.CheckAgentName(request.Agent)
	}
	return nil
}

// matches reports whether a session passes all of a request's filters.
func matches(request messages.ListRequest, head store.Head) (bool, error) {
	view, err := history.Summary(head)
	return err == nil && (request.User == "" || view.User == request.User) &&
		(request.Agent == "" || view.Agent != nil && view.Agent.Name == request.Agent) &&
		(request.Status == "" || view.Status == request.Status) &&
		(request.LastRun == "" || view.LastRun != nil && view.LastRun.Reason == request.LastRun) &&
		strings.Contains(strings.ToLower(view.Title), strings.ToLower(request.Search)), err
}

// search returns a page of the heads that a request asks for, and the next page's cursor.
func (t *Tenant) search(ctx context.Context, query store.Query, request messages.ListRequest) (found []store.Head, next string, err error) {
	query.UserID = t.user
	if request.User != "" {
		query.UserID, err = t.host.store.User(ctx, t.name, request.User)
	}
	switch {
	case err != nil:
	case request.ExternalID != "":
		found, err = t.external(ctx, request)
	case request.Search == "" && request.Agent == "" && request.Status == "" && request.LastRun == "":
		return t.host.store.List(ctx, query)
	default:
		return t.scan(ctx, query, request)
	}
	if errors.Is(err, store.ErrNotFound) {
		return nil, "", nil
	}
	return found, "", err
}

func (t *Tenant) external(ctx context.Context, request messages.ListRequest) ([]store.Head, error) {
	head, err := t.host.store.External(ctx, t.name, request.ExternalID)
	if err != nil {
		return nil, err
	}
	if wanted, err := matches(request, head); !wanted {
		return nil, err
	}
	return []store.Head{head}, nil
}

// scan is search for the filters that have no index.
func (t *Tenant) scan(ctx context.Context, query store.Query, request messages.ListRequest) (found []store.Head, next string, err error) {
	scan := query
	scan.Limit = MaxListLimit
	for searched := 0; searched < maxSearched; searched += scan.Limit {
		var heads []store.Head
		heads, scan.Cursor, err = t.host.store.List(ctx, scan)
		if err != nil {
			return nil, "", err
		}
		for _, head := range heads {
			wanted, err := matches(request, head)
			if err != nil {
				return nil, "", err
			}
			if wanted {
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
