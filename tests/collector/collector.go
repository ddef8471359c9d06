// Package collector receives traces on loopback for tests, over both of OTLP's
// protocols. It is built on OTLP's own Go types.
package collector

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	servicepb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

const patience = time.Minute

// Span is a span with its ids in hexadecimal, and its attributes and its resource's as text.
type Span struct {
	*tracepb.Span
	Trace, ID, Parent string
	Values            map[string]string
}

// Collector keeps what it is sent.
type Collector struct {
	servicepb.UnimplementedTraceServiceServer
	// URL is the endpoint for either protocol.
	URL string
	// Status, unless 0, is the answer to each request over HTTP. With -1, the connection is dropped.
	Status atomic.Int32
	// Requests gets the header of a request over HTTP that has been answered, if a test waits there.
	Requests chan http.Header

	t     testing.TB
	mu    sync.Mutex
	spans []Span
	// grown is closed, and replaced, when spans arrive.
	grown chan struct{}
}

// New starts a collector that stops with the test.
func New(t testing.TB) *Collector {
	c := &Collector{t: t, grown: make(chan struct{}), Requests: make(chan http.Header, 1)}
	rpc := grpc.NewServer()
	servicepb.RegisterTraceServiceServer(rpc, c)
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/traces", c.receive)
	mux.Handle("POST /opentelemetry.proto.collector.trace.v1.TraceService/", rpc)
	server := httptest.NewUnstartedServer(mux)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	c.URL = server.URL
	return c
}

func (c *Collector) receive(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	status := int(c.Status.Load())
	select {
	case c.Requests <- r.Header:
	default:
	}
	var request servicepb.ExportTraceServiceRequest
	switch err := proto.Unmarshal(body, &request); {
	case err != nil:
		c.t.Errorf("collector: a request is not OTLP: %v", err)
	case status < 0:
		panic(http.ErrAbortHandler)
	case status > 0:
		w.WriteHeader(status)
	default:
		_, _ = c.Export(r.Context(), &request)
	}
}

// Export implements OTLP's service.
func (c *Collector) Export(_ context.Context, request *servicepb.ExportTraceServiceRequest) (*servicepb.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range request.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				c.spans = append(c.spans, c.read(span, resource.GetResource().GetAttributes()))
			}
		}
	}
	close(c.grown)
	c.grown = make(chan struct{})
	return &servicepb.ExportTraceServiceResponse{}, nil
}

func (c *Collector) read(span *tracepb.Span, resource []*commonpb.KeyValue) Span {
	s := Span{span, hex.EncodeToString(span.GetTraceId()), hex.EncodeToString(span.GetSpanId()), hex.EncodeToString(span.GetParentSpanId()), map[string]string{}}
	if len(s.Trace) != 32 || len(s.ID) != 16 || span.GetName() == "" || span.GetEndTimeUnixNano() < span.GetStartTimeUnixNano() ||
		time.Since(time.Unix(0, int64(span.GetStartTimeUnixNano()))).Abs() > time.Hour {
		c.t.Errorf("collector: a span lacks an id or a name, or has wrong times: %v", span)
	}
	for _, pair := range slices.Concat(resource, span.GetAttributes()) {
		s.Values[pair.GetKey()] = text(pair.GetValue())
	}
	return s
}

func text(value *commonpb.AnyValue) string {
	switch value := value.GetValue().(type) {
	case *commonpb.AnyValue_StringValue:
		return value.StringValue
	case *commonpb.AnyValue_IntValue:
		return fmt.Sprint(value.IntValue)
	case *commonpb.AnyValue_ArrayValue:
		return text(value.ArrayValue.GetValues()[0])
	default:
		return fmt.Sprint(value)
	}
}

// Await returns the spans, in the order in which they came, once there are at least n.
func (c *Collector) Await(n int) []Span {
	c.t.Helper()
	deadline := time.After(patience)
	for {
		c.mu.Lock()
		spans, grown := slices.Clone(c.spans), c.grown
		c.mu.Unlock()
		if len(spans) >= n {
			return spans
		}
		select {
		case <-grown:
		case <-deadline:
			c.t.Fatalf("collector: %d spans came, of %d: %v", len(spans), n, spans)
		}
	}
}

// Tree draws the spans below one, in the order of their starts, with the errors of those that failed.
func Tree(spans []Span, parent string) string {
	var tree strings.Builder
	spans = slices.SortedStableFunc(slices.Values(spans), func(a, b Span) int { return int(a.GetStartTimeUnixNano() - b.GetStartTimeUnixNano()) })
	for _, span := range spans {
		if span.Parent != parent {
			continue
		}
		tree.WriteString(strings.TrimSpace(span.GetName()+" "+span.Values["error.type"]) + "\n")
		for line := range strings.Lines(Tree(spans, span.ID)) {
			tree.WriteString("  " + line)
		}
	}
	return tree.String()
}
