package cluster

import (
	"context"
	"fmt"
	"reflect"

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
	// callSubscribe takes an [actors.Interest], and callWatch a tenant. Each gives
	// an empty page at once, and then pages of events or changes.
	callSubscribe = "/troupe.Node/Subscribe"
	callWatch     = "/troupe.Node/Watch"
	// callTell takes news and gives nothing.
	callTell = "/troupe.Node/Tell"
)

// ask is an envelope on its way to another node.
type ask struct {
	Key     messages.Key
	Ticket  messages.Ticket
	RPC     *messages.RPC `json:",omitempty"`
	Type    string
	Request jsontext.Value
}

func newAsk(key messages.Key, envelope messages.Envelope) (*ask, error) {
	request, err := messages.Marshal(envelope.Request)
	return &ask{key, envelope.Ticket, envelope.RPC, reflect.TypeOf(envelope.Request).Elem().Name(), request}, err
}

func (a *ask) envelope() (messages.Envelope, error) {
	for _, request := range messages.Requests() {
		if reflect.TypeOf(request).Elem().Name() == a.Type {
			return messages.Envelope{Ticket: a.Ticket, RPC: a.RPC, Request: request}, messages.Unmarshal(a.Request, request)
		}
	}
	return messages.Envelope{}, fmt.Errorf("this node does not know the request %q", a.Type)
}

// page is a piece of a stream. One with a refusal is the last.
type page[T any] struct {
	Items   []T             `json:",omitempty"`
	Refusal *messages.Error `json:",omitempty"`
}

// news is for the node of a tenant's sessions: they were deleted or, with a
// Record, their subscribers should get it.
type news struct {
	Tenant string
	IDs    []string
	Record *messages.Record `json:",omitempty"`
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
