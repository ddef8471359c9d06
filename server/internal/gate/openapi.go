package gate

import (
	"cmp"
	"net/http"
	"reflect"
	"strconv"

	"github.com/danielgtaylor/huma/v2"
)

// SchemaPrefix starts a reference to a named schema.
const SchemaPrefix = "#/components/schemas/"

func newDescription(version string) *huma.OpenAPI {
	return &huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info:    &huma.Info{Title: "Troupe", Version: cmp.Or(version, "unknown"), Description: "Hosts LLM agent sessions."},
		Components: &huma.Components{
			Schemas: huma.NewMapRegistry(SchemaPrefix, huma.DefaultSchemaNamer),
			SecuritySchemes: map[string]*huma.SecurityScheme{
				"token":     {Type: "http", Scheme: "bearer"},
				"userToken": {Type: "http", Scheme: "bearer", BearerFormat: "JWT", Description: "An end user's token, from POST /v1/tokens."},
			},
		},
		Security: []map[string][]string{{"token": {}}},
	}
}

// SchemaOf adds a type to the description, and returns a reference to it.
func (g *Gate) SchemaOf(t reflect.Type) *huma.Schema {
	return g.API.OpenAPI().Components.Schemas.Schema(t, true, "")
}

// DescribeAnswer adds an answer that the route's handler writes itself.
func DescribeAnswer(operation *huma.Operation, status int, description string, content map[string]*huma.Schema) {
	response := &huma.Response{Description: cmp.Or(description, http.StatusText(status)), Content: map[string]*huma.MediaType{}}
	for mediaType, schema := range content {
		response.Content[mediaType] = &huma.MediaType{Schema: schema}
	}
	operation.Responses[strconv.Itoa(status)] = response
}

// FinishDescription undoes two defaults of huma's, which can only be set for a whole
// program: no route answers with huma's own errors, and no list is null.
func (g *Gate) FinishDescription() {
	schemas := g.API.OpenAPI().Components.Schemas.Map()
	delete(schemas, "ErrorModel")
	delete(schemas, "ErrorDetail")
	for _, schema := range schemas {
		for _, property := range schema.Properties {
			property.Nullable = property.Nullable && property.Type != huma.TypeArray
		}
	}
}
