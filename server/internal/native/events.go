package native

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"troupe/messages"
	"troupe/server/internal/gate"
)

type eventsParams struct {
	gate.SessionPath
	After       uint64 `query:"after" doc:"Only events with a greater seq."`
	Before      uint64 `query:"before" minimum:"1" doc:"Only events with a smaller seq. Without after, the page is the last of them. Not for a stream."`
	Limit       int    `query:"limit" minimum:"1" maximum:"10000" doc:"1000 unless given. Not for a stream."`
	LastEventID uint64 `header:"Last-Event-ID" doc:"For a stream, it takes the place of after."`
}

func eventRoutes(g *gate.Gate) {
	event := describeEvents(g)
	log := gate.Handle(g, gate.Route{Pattern: "GET /v1/sessions/{id}/events", ID: "events", Summary: "Read or follow a session's events", Status: http.StatusOK},
		func(c *gate.Call, p *eventsParams) (*gate.None, error) {
			if strings.Contains(strings.ToLower(c.Request.Header.Get("Accept")), gate.StreamType) {
				return nil, streamEvents(c, p)
			}
			return nil, sendEvents(c, p)
		})
	gate.DescribeAnswer(log, http.StatusOK, "A page of events or, if Accept asks for it, a stream in which each data line is one.", map[string]*huma.Schema{
		gate.StreamType: event,
		gate.JSONType:   eventPage("The range that was asked for has more."),
	})

	feed := gate.Handle(g, gate.Route{Pattern: "GET /v1/events", ID: "watch", Summary: "Follow the status and questions of all sessions", Status: http.StatusOK},
		func(c *gate.Call, _ *gate.None) (*gate.None, error) { return nil, streamChanges(c) })
	gate.DescribeAnswer(feed, http.StatusOK, "A stream that opens with the sessions that are not idle. Each data line is a change.",
		map[string]*huma.Schema{gate.StreamType: g.SchemaOf(reflect.TypeFor[messages.Change]())})
}

// eventPage describes what sendRecords writes.
func eventPage(more string) *huma.Schema {
	return &huma.Schema{Type: huma.TypeObject, Required: []string{"events", "more"}, Properties: map[string]*huma.Schema{
		"events": {Type: huma.TypeArray, Items: &huma.Schema{Ref: gate.SchemaPrefix + "Event"}},
		"more":   {Type: huma.TypeBoolean, Description: more},
	}}
}

func sendEvents(c *gate.Call, p *eventsParams) error {
	records, more, err := c.Tenant.Events(c.Context(), p.ID, messages.EventsRequest{After: p.After, Before: p.Before, Limit: p.Limit})
	if err == nil {
		sendRecords(c, records, more)
	}
	return err
}

// sendRecords writes a page of records as they were stored.
func sendRecords(c *gate.Call, records []messages.Record, more bool) {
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
	c.Send(http.StatusOK, gate.JSONType, fmt.Appendf(text, "],\"more\":%t}\n", more))
}

func streamEvents(c *gate.Call, p *eventsParams) error {
	if p.Before != 0 || p.Limit != 0 {
		return messages.Invalid("a stream takes no before or limit; ask for JSON to get a page")
	}
	after := p.After
	if c.Request.Header.Get("Last-Event-ID") != "" {
		// A browser reconnects with the URL that it first opened.
		after = p.LastEventID
	}
	subscription, err := c.Tenant.Subscribe(c.Context(), p.ID, after)
	if err != nil {
		return err
	}
	defer subscription.Close()
	c.Stream(subscription.Next)
	return nil
}

func streamChanges(c *gate.Call) error {
	feed, err := c.Tenant.Watch(c.Context())
	if err != nil {
		return err
	}
	defer feed.Close()
	c.Stream(func(ctx context.Context) ([]messages.Record, error) {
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

// describeEvents adds the schema Event: one of an object for each type of event.
func describeEvents(g *gate.Gate) *huma.Schema {
	schemas := g.API.OpenAPI().Components.Schemas.Map()
	event := &huma.Schema{Discriminator: &huma.Discriminator{PropertyName: "type", Mapping: map[string]string{}}}
	for _, eventType := range slices.Sorted(maps.Keys(messages.Payloads)) {
		payload := messages.Payloads[eventType]
		name := payload.Name() + "Event"
		schemas[name] = &huma.Schema{
			Type: huma.TypeObject, Required: []string{"time", "type", "data"},
			Properties: map[string]*huma.Schema{
				"seq":  {Type: huma.TypeInteger, Format: "int64", Description: "Counts from 1 without gaps. An event that is only live has none."},
				"time": {Type: huma.TypeString, Format: "date-time"},
				"type": {Type: huma.TypeString, Enum: []any{eventType}},
				"data": g.SchemaOf(payload),
			},
		}
		event.OneOf = append(event.OneOf, &huma.Schema{Ref: gate.SchemaPrefix + name})
		event.Discriminator.Mapping[eventType] = gate.SchemaPrefix + name
	}
	schemas["Event"] = event
	return &huma.Schema{Ref: gate.SchemaPrefix + "Event"}
}
