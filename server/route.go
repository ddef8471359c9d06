package server

import (
	"context"
	"io"
	"net/http"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"troupe/messages"
)

const jsonType = "application/json"

// access says who may call a route.
type access int

const (
	tenants access = iota
	operator
	public
)

// route describes an operation.
type route struct {
	// pattern is a method and a path, as [http.ServeMux] takes them.
	pattern     string
	id, summary string
	access      access
	// status is that of success, where it is not 200 with a body or 204 without.
	status int
	// maxBody is for routes that take one.
	maxBody int64
}

// none stands for no parameters, no fields or no answer.
type none struct{}

// reply is an answer that huma encodes.
type reply[T any] struct{ Body T }

func answer[T any](value T, err error) (*reply[T], error) { return &reply[T]{value}, err }

// huma takes these two settings only as variables.
func init() {
	huma.NewError = parameterProblem
	huma.DefaultArrayNullable = false
}

func newAPI(mux *http.ServeMux, version string) huma.API {
	return humago.New(mux, huma.Config{
		OpenAPI: newDescription(version),
		Formats: map[string]huma.Format{
			jsonType: {Marshal: encode},
			"json":   {Marshal: encode},
		},
		DefaultFormat:                jsonType,
		RejectUnknownQueryParameters: true,
	})
}

// encode leaves a failed write to net/http. Told of one, huma would panic.
func encode(w io.Writer, value any) error {
	text, err := messages.Marshal(value)
	if err == nil {
		_, _ = w.Write(append(text, '\n'))
	}
	return err
}

// handle adds a route that takes no body. Its parameters are the fields of P. A
// handler may write its own answer to the call, and return nil.
func handle[P, O any](s *Server, r route, handler func(*call, *P) (*O, error)) *huma.Operation {
	method, path, _ := strings.Cut(r.pattern, " ")
	operation := huma.Operation{
		OperationID: r.id, Method: method, Path: path, Summary: r.summary, DefaultStatus: r.status,
		Metadata: map[string]any{"access": r.access},
	}
	if r.access == public {
		operation.Security = []map[string][]string{}
	}
	huma.Register(s.api, operation, func(ctx context.Context, params *P) (*O, error) {
		c := callOf(ctx)
		out, err := handler(c, params)
		if err != nil {
			c.refuse(err)
			return nil, nil
		}
		return out, nil
	})
	item := s.api.OpenAPI().Paths[path]
	return map[string]*huma.Operation{
		http.MethodGet: item.Get, http.MethodPost: item.Post, http.MethodPatch: item.Patch, http.MethodDelete: item.Delete,
	}[method]
}

// handleBody adds a route whose body is a B. huma describes that body but never
// sees it: it would copy it as it grew, and parse it twice.
func handleBody[P, B, O any](s *Server, r route, handler func(*call, *P, B) (*O, error)) *huma.Operation {
	schemas := s.api.OpenAPI().Components.Schemas
	schema := s.schemaOf(reflect.TypeFor[B]())
	required := len(schemas.SchemaFromRef(schema.Ref).Required) > 0
	operation := handle(s, r, func(c *call, params *P) (*O, error) {
		defer c.body.release()
		var request B
		if err := c.body.decode(&request, r.maxBody, required); err != nil {
			return nil, err
		}
		return handler(c, params, request)
	})
	operation.RequestBody = &huma.RequestBody{Required: required, Content: map[string]*huma.MediaType{jsonType: {Schema: schema}}}
	return operation
}
