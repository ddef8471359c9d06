package gate

import (
	"context"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"troupe/internal/access"
	"troupe/messages"
)

// JSONType is the content type of bodies and of most answers.
const JSONType = "application/json"

// Access says who may call a route.
type Access int

// A route is for any account unless it names the operator, or is public and needs no token.
// It is closed to end users unless [access.Routes] has its ID.
const (
	Tenants Access = iota
	Operator
	Public
)

// Route describes an operation.
type Route struct {
	// Pattern is a method and a path, as [http.ServeMux] takes them.
	Pattern     string
	ID, Summary string
	Access      Access
	// Status is the status of success, where it is not 200 with a body or 204 without.
	Status int
	// MaxBody is the limit in bytes, for a route that takes a body.
	MaxBody int64
}

// SessionPath is the parameter of every route under a session. huma reads only
// embedded types that are exported.
type SessionPath struct {
	ID string `path:"id" doc:"The session's id."`
}

// None stands for no parameters, no fields or no answer.
type None struct{}

// Reply is an answer that huma encodes.
type Reply[T any] struct{ Body T }

// Answer wraps the results of a call to the host as those of a handler.
func Answer[T any](value T, err error) (*Reply[T], error) { return &Reply[T]{value}, err }

func newAPI(mux *http.ServeMux, version string) huma.API {
	return humago.New(mux, huma.Config{
		OpenAPI: newDescription(version),
		Formats: map[string]huma.Format{
			JSONType: {Marshal: encode},
			"json":   {Marshal: encode},
		},
		Transformers:                 []huma.Transformer{parameterProblem},
		DefaultFormat:                JSONType,
		RejectUnknownQueryParameters: true,
	})
}

// encode ignores a failed write, which net/http handles. huma would panic on the error.
func encode(w io.Writer, value any) error {
	text, err := messages.Marshal(value)
	if err == nil {
		_, _ = w.Write(append(text, '\n'))
	}
	return err
}

// Handle adds a route that takes no body. Its parameters are the fields of P. A
// handler may write its own answer to the call, and return nil.
func Handle[P, O any](g *Gate, r Route, handler func(*Call, *P) (*O, error)) *huma.Operation {
	method, path, _ := strings.Cut(r.Pattern, " ")
	operation := huma.Operation{
		OperationID: r.ID, Method: method, Path: path, Summary: r.Summary, DefaultStatus: r.Status, Hidden: g.protocolOf(path) != nil,
		Metadata: map[string]any{"access": r.Access},
	}
	if r.Access == Public {
		operation.Security = []map[string][]string{}
	}
	if slices.Contains(access.Routes, r.ID) {
		g.userPatterns = append(g.userPatterns, r.Pattern)
		operation.Security = []map[string][]string{{"token": {}}, {"userToken": {}}}
	}
	huma.Register(g.API, operation, func(ctx context.Context, params *P) (*O, error) {
		c := callOf(ctx)
		out, err := handler(c, params)
		if err != nil {
			c.refuse(err)
			return nil, nil
		}
		return out, nil
	})
	if operation.Hidden {
		return &operation
	}
	item := g.API.OpenAPI().Paths[path]
	registered := map[string]*huma.Operation{
		http.MethodGet: item.Get, http.MethodPost: item.Post, http.MethodPut: item.Put, http.MethodPatch: item.Patch, http.MethodDelete: item.Delete,
	}[method]
	if r.Access != Public {
		registered.Parameters = append(registered.Parameters, tenantParameter)
	}
	registered.Responses["default"] = &huma.Response{
		Description: "Error", Content: map[string]*huma.MediaType{ProblemType: {Schema: g.SchemaOf(reflect.TypeFor[Problem]())}},
	}
	return registered
}

// HandleBody adds a route whose body is a B. huma describes that body but never
// sees it: it would copy it as it grew, and parse it twice.
func HandleBody[P, B, O any](g *Gate, r Route, handler func(*Call, *P, B) (*O, error)) *huma.Operation {
	var required bool
	operation := Handle(g, r, func(c *Call, params *P) (*O, error) {
		defer c.body.release()
		var request B
		if err := c.body.decode(&request, r.MaxBody, required); err != nil {
			return nil, err
		}
		return handler(c, params, request)
	})
	if operation.Hidden {
		return operation
	}
	schema := g.SchemaOf(reflect.TypeFor[B]())
	required = len(g.API.OpenAPI().Components.Schemas.SchemaFromRef(schema.Ref).Required) > 0
	operation.RequestBody = &huma.RequestBody{Required: required, Content: map[string]*huma.MediaType{JSONType: {Schema: schema}}}
	return operation
}
