package server

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"strconv"
	"testing"

	"github.com/danielgtaylor/huma/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/server/internal/gate"
)

// checkDescribed fails the test for an answer that its route's description does not allow.
func (f *fixture) checkDescribed(request *http.Request, r result) {
	f.t.Helper()
	_, pattern := f.api.gate.Mux.Handler(request)
	for operation := range f.operations() {
		if operation.Method+" "+operation.Path != pattern {
			continue
		}
		response := cmp.Or(operation.Responses[strconv.Itoa(r.status)], operation.Responses["default"])
		contentType := r.header.Get("Content-Type")
		if contentType != gate.JSONType && contentType != gate.ProblemType || !assert.Contains(f.t, response.Content, contentType, pattern) {
			return
		}
		var value any
		var faults huma.ValidateResult
		assert.NoError(f.t, json.Unmarshal(r.body, &value))
		huma.Validate(f.api.gate.API.OpenAPI().Components.Schemas, response.Content[contentType].Schema,
			huma.NewPathBuffer(nil, 0), huma.ModeReadFromServer, value, &faults)
		assert.Empty(f.t, faults.Errors, pattern)
	}
}

func TestDescriptionIsWhole(t *testing.T) {
	text := start(t, setup{}).do("GET /openapi.json", "").is(200)
	schemas := as[struct {
		Components struct {
			Schemas map[string]json.RawMessage `json:"schemas"`
		} `json:"components"`
	}](text).Components.Schemas

	references := regexp.MustCompile(gate.SchemaPrefix+`(\w+)`).FindAllSubmatch(text.body, -1)
	require.NotEmpty(t, references)
	for _, reference := range references {
		assert.Contains(t, schemas, string(reference[1]))
	}
	for eventType := range messages.Payloads {
		assert.True(t, bytes.Contains(schemas["Event"], []byte(`"`+eventType+`"`)), eventType)
	}
	assert.Contains(t, string(schemas["CommandRequest"]), `"required":["line","images"]`)
	assert.NotContains(t, string(schemas["CommandRequest"]), `"null"`)
}
