package server

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"troupe/messages"
)

type eventsParams struct {
	SessionPath
	After       uint64 `query:"after" doc:"Only events with a greater seq."`
	Before      uint64 `query:"before" minimum:"1" doc:"Only events with a smaller seq. Without after, the page is the last of them. Not for a stream."`
	Limit       int    `query:"limit" minimum:"1" maximum:"10000" doc:"1000 unless given. Not for a stream."`
	LastEventID uint64 `header:"Last-Event-ID" doc:"For a stream, it takes the place of after."`
}

func (s *Server) eventRoutes() {
	event := s.describeEvents()
	log := handle(s, route{pattern: "GET /v1/sessions/{id}/events", id: "events", summary: "Read or follow a session's events", status: http.StatusOK},
		func(c *call, p *eventsParams) (*none, error) {
			if strings.Contains(strings.ToLower(c.request.Header.Get("Accept")), streamType) {
				return nil, c.follow(p)
			}
			return nil, c.page(p)
		})
	describeAnswer(log, http.StatusOK, "A page of events or, if Accept asks for it, a stream in which each data line is one.", map[string]*huma.Schema{
		streamType: event,
		jsonType: {Type: huma.TypeObject, Required: []string{"events", "more"}, Properties: map[string]*huma.Schema{
			"events": {Type: huma.TypeArray, Items: event},
			"more":   {Type: huma.TypeBoolean, Description: "The range that was asked for has more."},
		}},
	})

	feed := handle(s, route{pattern: "GET /v1/events", id: "watch", summary: "Follow the status and questions of all sessions", status: http.StatusOK},
		func(c *call, _ *none) (*none, error) { return nil, c.watch() })
	describeAnswer(feed, http.StatusOK, "A stream that opens with the sessions that are not idle. Each data line is a change.",
		map[string]*huma.Schema{streamType: s.schemaOf(reflect.TypeFor[messages.Change]())})
}

// page writes the records as they were stored.
func (c *call) page(p *eventsParams) error {
	records, more, err := c.tenant.Events(c.ctx(), p.ID, messages.EventsRequest{After: p.After, Before: p.Before, Limit: p.Limit})
	if err != nil {
		return err
	}
	size := len(`{"events":[],"more":false}`) + 1
	for _, record := range records {
		size += len(record.JSON) + 1
	}
	text := append(make([]byte, 0, size), `{"events":[`...)
	for i, record := range records {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(text, record.JSON...)
	}
	c.send(http.StatusOK, jsonType, fmt.Appendf(text, "],\"more\":%t}\n", more))
	return nil
}

func (c *call) follow(p *eventsParams) error {
	if p.Before != 0 || p.Limit != 0 {
		return invalid("a stream takes no before or limit; ask for JSON to get a page")
	}
	after := p.After
	if c.request.Header.Get("Last-Event-ID") != "" {
		// A browser reconnects with the URL that it first opened.
		after = p.LastEventID
	}
	subscription, err := c.tenant.Subscribe(c.ctx(), p.ID, after)
	if err != nil {
		return err
	}
	defer subscription.Close()
	c.stream(subscription.Next)
	return nil
}

func (c *call) watch() error {
	feed, err := c.tenant.Watch(c.ctx())
	if err != nil {
		return err
	}
	defer feed.Close()
	c.stream(func(ctx context.Context) ([]messages.Record, error) {
		changes, err := feed.Next(ctx)
		records := make([]messages.Record, len(changes))
		for i := 0; i < len(changes) && err == nil; i++ {
			records[i].Type = changes[i].Type
			records[i].JSON, err = messages.Marshal(&changes[i])
		}
		return records, err
	})
	return nil
}
