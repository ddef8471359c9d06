package server

import (
	"cmp"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"troupe/messages"
)

const schemaPrefix = "#/components/schemas/"

func newDescription(version string) *huma.OpenAPI {
	return &huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info:    &huma.Info{Title: "Troupe", Version: cmp.Or(version, "unknown"), Description: "Hosts LLM agent sessions."},
		Components: &huma.Components{
			Schemas:         huma.NewMapRegistry(schemaPrefix, huma.DefaultSchemaNamer),
			SecuritySchemes: map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}},
		},
		Security: []map[string][]string{{"token": {}}},
	}
}

func (s *Server) schemaOf(t reflect.Type) *huma.Schema {
	return s.api.OpenAPI().Components.Schemas.Schema(t, true, "")
}

// describeAnswer adds an answer that the route's handler writes itself.
func describeAnswer(operation *huma.Operation, status int, description string, content map[string]*huma.Schema) {
	response := &huma.Response{Description: cmp.Or(description, http.StatusText(status)), Content: map[string]*huma.MediaType{}}
	for mediaType, schema := range content {
		response.Content[mediaType] = &huma.MediaType{Schema: schema}
	}
	operation.Responses[strconv.Itoa(status)] = response
}

// describeEvents adds the schema Event: one of an object for each type of event.
func (s *Server) describeEvents() *huma.Schema {
	schemas := s.api.OpenAPI().Components.Schemas.Map()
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
				"data": s.schemaOf(payload),
			},
		}
		event.OneOf = append(event.OneOf, &huma.Schema{Ref: schemaPrefix + name})
		event.Discriminator.Mapping[eventType] = schemaPrefix + name
	}
	schemas["Event"] = event
	return &huma.Schema{Ref: schemaPrefix + "Event"}
}
