package cluster

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"

	"troupe/messages"
)

// The calls between nodes. Each is a stream, and begins with one message from the caller.
const (
	// callAsk takes an ask and gives a [messages.Reply]. The caller withdraws the
	// request by closing its side, and keeps a reservation by keeping the call open.
	callAsk = "/troupe.Node/Ask"
	// callSubscribe takes a [routing.SubscribeRequest], and callWatch a tenant. Each gives
	// an empty page at once, and then pages of events or changes.
	callSubscribe = "/troupe.Node/Subscribe"
	callWatch     = "/troupe.Node/Watch"
	// callNotify takes a notice and gives nothing.
	callNotify = "/troupe.Node/Tell"
)

// requestTypes gives each request its name on the wire. Nodes of different
// versions meet during an upgrade, so no name or JSON tag in this file may change.
var requestTypes = []requestType{
	named[messages.Reserve]("Reserve"),
	named[messages.Withdraw]("Withdraw"),
	named[messages.Prompt]("Prompt"),
	named[messages.Edit]("Edit"),
	named[messages.Remove]("Remove"),
	named[messages.Cancel]("Cancel"),
	named[messages.Update]("Update"),
	named[messages.Retry]("Retry"),
	named[messages.Rewind]("Rewind"),
	named[messages.RunCommand]("RunCommand"),
	named[messages.Respond]("Respond"),
	named[messages.Claim]("Claim"),
	named[messages.StartChild]("StartChild"),
	named[messages.DeleteChild]("DeleteChild"),
	named[messages.SetTimer]("SetTimer"),
	named[messages.RemoveTimer]("RemoveTimer"),
	named[messages.Mail]("Mail"),
	named[messages.NextDelivery]("NextDelivery"),
	named[messages.Inspect]("Inspect"),
}

type requestType struct {
	name    string
	empty   func() messages.Request
	matches func(messages.Request) bool
}

func named[T any, P interface {
	*T
	messages.Request
}](name string) requestType {
	return requestType{name, func() messages.Request { return P(new(T)) }, func(r messages.Request) bool { _, ok := r.(P); return ok }}
}

// ask is an envelope on its way to another node.
type ask struct {
	Key     messages.Key          `json:"Key"`
	Ticket  messages.Ticket       `json:"Ticket"`
	RPC     *messages.RPC         `json:"RPC,omitempty"`
	Type    string                `json:"Type"`
	Request jsontext.Value        `json:"Request"`
	Trace   messages.TraceContext `json:"Trace,omitzero"`
	User    int64                 `json:"User,omitzero"`
}

func newAsk(key messages.Key, envelope messages.Envelope) (*ask, error) {
	for _, t := range requestTypes {
		if t.matches(envelope.Request) {
			request, err := messages.Marshal(envelope.Request)
			return &ask{key, envelope.Ticket, envelope.RPC, t.name, request, envelope.Trace, envelope.User}, err
		}
	}
	return nil, fmt.Errorf("%T has no name on the wire", envelope.Request)
}

func (a *ask) envelope() (messages.Envelope, error) {
	for _, t := range requestTypes {
		if t.name == a.Type {
			request := t.empty()
			return messages.Envelope{Ticket: a.Ticket, RPC: a.RPC, Request: request, Trace: a.Trace, User: a.User}, messages.Unmarshal(a.Request, request)
		}
	}
	return messages.Envelope{}, fmt.Errorf("this node does not know the request %q", a.Type)
}

// page is a piece of a stream. One with a refusal is the last.
type page[T any] struct {
	Items   []T             `json:"Items,omitempty"`
	Refusal *messages.Error `json:"Refusal,omitempty"`
}

// notice is for the node of a tenant's sessions: they were deleted or, with a
// Record, their subscribers should get it.
type notice struct {
	Tenant string           `json:"Tenant"`
	IDs    []string         `json:"IDs"`
	Record *messages.Record `json:"Record,omitempty"`
}

// codec lets plain data travel beside Proto.Actor's protobuf, on the same server.
type codec struct{}

func (codec) Name() string                       { return "troupe" }
func (codec) Marshal(v any) ([]byte, error)      { return messages.Marshal(v) }
func (codec) Unmarshal(data []byte, v any) error { return messages.Unmarshal(data, v) }

func init() { encoding.RegisterCodec(codec{}) }

var duplex = &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}

// dial opens a call, which lasts until ctx ends. If it fails, nothing was sent.
func (v *view) dial(ctx context.Context, address, method string) (grpc.ClientStream, error) {
	conn := v.peers[address]
	if conn == nil {
		return nil, errUnreachable
	}
	return conn.NewStream(ctx, duplex, method, grpc.CallContentSubtype(codec{}.Name()))
}

// openPages begins a call that gives pages, and waits until the other node has taken it up.
func openPages[T any](ctx context.Context, v *view, address, method string, request any) (next func() ([]T, error), _ error) {
	stream, err := v.dial(ctx, address, method)
	if err != nil || stream.SendMsg(request) != nil {
		return nil, errUnreachable
	}
	next = func() ([]T, error) {
		var p page[T]
		if stream.RecvMsg(&p) != nil {
			return nil, errUnreachable
		}
		if p.Refusal != nil {
			return nil, p.Refusal
		}
		return p.Items, nil
	}
	_, err = next()
	return next, err
}

var (
	errUnreachable = messages.Errorf(messages.HostUnavailable, "another node of the cluster can't be reached; try again with the same rpcId")
	errMoved       = messages.Errorf(messages.HostUnavailable, "the cluster's members are changing; try again shortly")
	errLeft        = messages.Errorf(messages.HostUnavailable, "this node is shutting down; try another")
)
