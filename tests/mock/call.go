package mock

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"troupe/internal/provider/wire"
	"troupe/messages"
)

// Call is a request that waits for its answer. Each chunk is flushed as it is
// written, and between methods the stream is held open. Once the call has ended or
// its client has gone, methods do nothing. It is safe for concurrent use.
type Call struct {
	*Request
	// N counts the server's calls from 1.
	N int

	server        *Server
	ended, closed chan struct{}
	stopWatching  func() bool

	mu                    sync.Mutex
	out                   *output
	stream                stream
	usage                 *messages.Usage
	tools, bytes          int
	started, over, broken bool
}

// stream writes a reply in one API's events.
type stream interface {
	start()
	text(chunk string)
	reason(chunk string)
	tool(call ToolCall, fragments []string)
	finish(why ending, usage messages.Usage)
	fail(refusal)
}

// ending says why a reply ends, in the words of Chat Completions. Any other reason
// is sent as it is.
type ending string

const (
	endStop   ending = "stop"
	endTools  ending = "tool_calls"
	endLength ending = "length"
	endFilter ending = "content_filter"
)

func newCall(ctx context.Context, server *Server, w http.ResponseWriter, request *Request, n int64) *Call {
	c := &Call{Request: request, N: int(n), server: server, ended: make(chan struct{}), closed: make(chan struct{}), out: &output{w}}
	c.stopWatching = context.AfterFunc(ctx, func() { close(c.closed) })
	id := strconv.Itoa(c.N)
	switch request.API {
	case Anthropic:
		c.stream = &messagesStream{output: c.out, request: request, id: id}
	case Responses:
		c.stream = &responsesStream{output: c.out, request: request, id: id}
	default:
		c.stream = &chatStream{output: c.out, request: request, id: id, dialect: server.options.Dialect}
	}
	return c
}

// Chunks returns a handler that answers every call with n chunks of text.
func Chunks(n int) func(*Call) {
	chunks := make([]string, n)
	for i := range chunks {
		chunks[i] = fmt.Sprintf("word%d ", i)
	}
	return func(call *Call) { call.Text(chunks...) }
}

// Text streams chunks of text.
func (c *Call) Text(chunks ...string) { c.each(chunks, c.stream.text) }

// Reason streams chunks of reasoning. The mock signs it, and refuses it if it comes
// back changed or to another model.
func (c *Call) Reason(chunks ...string) { c.each(chunks, c.stream.reason) }

func (c *Call) each(chunks []string, send func(string)) {
	for _, chunk := range chunks {
		c.send(func() {
			c.bytes += len(chunk)
			send(chunk)
		})
	}
}

// Tool streams a call, with its arguments in two pieces, and returns its id.
func (c *Call) Tool(name, arguments string) string {
	c.mu.Lock()
	id := fmt.Sprintf("call_%d_%d", c.N, c.tools+1)
	c.mu.Unlock()
	c.ToolWithID(id, name, arguments)
	return id
}

// ToolWithID streams a call whose id may be anything.
func (c *Call) ToolWithID(id, name, arguments string) {
	c.ToolInFragments(ToolCall{ID: id, Name: name, Arguments: arguments}, halves(arguments)...)
}

// ToolInFragments streams a call's arguments as fragments that need not add up to them.
func (c *Call) ToolInFragments(call ToolCall, fragments ...string) {
	c.send(func() {
		c.tools++
		c.bytes += len(call.Name) + len(call.Arguments)
		c.stream.tool(call, fragments)
	})
}

// Usage sets what the reply reports. By default that is [Request.Tokens], and a
// token for every 4 bytes written.
func (c *Call) Usage(usage messages.Usage) { c.locked(func() { c.usage = &usage }) }

// Open begins a stream of Anthropic's API, which alone reports usage as it opens.
func (c *Call) Open(usage messages.Usage) {
	c.locked(func() { c.stream.(*messagesStream).input = usage })
	c.send(func() {})
}

// Reply streams text and finishes.
func (c *Call) Reply(chunks ...string) {
	c.Text(chunks...)
	c.Finish()
}

// Finish ends the reply.
func (c *Call) Finish() { c.finish(endStop) }

// Truncate ends the reply at the model's limit on output.
func (c *Call) Truncate() { c.finish(endLength) }

// Decline ends the reply as a content filter does.
func (c *Call) Decline() { c.finish(endFilter) }

// EndWith ends the reply with any reason: as the finish reason, the stop reason, or
// the reason why a response is incomplete.
func (c *Call) EndWith(reason string) { c.finish(ending(reason)) }

func (c *Call) finish(why ending) {
	c.locked(func() {
		c.begin()
		if why == endStop && c.tools > 0 {
			why = endTools
		}
		if c.usage == nil {
			c.usage = &messages.Usage{InputTokens: int64(c.server.options.tokensRead(c.Request)), OutputTokens: int64((c.bytes + 3) / 4)}
			if bill := c.Bill; bill != (Bill{}) {
				c.usage.InputTokens, c.usage.CachedTokens = int64(bill.Missed()+bill.Read), int64(bill.Read)
				c.usage.CacheWriteTokens = int64(bill.Written + bill.WrittenForAnHour)
			}
		}
		c.stream.finish(why, *c.usage)
		c.end()
	})
}

// Fail ends the call with the API's error for a status: as the response's status
// or, if the stream has begun, as an event.
func (c *Call) Fail(status int, message string) { c.refuse(refusal{status: status, message: message}) }

// FailWithCode is [Call.Fail] with a code of the service's own.
func (c *Call) FailWithCode(status int, code, message string) {
	c.refuse(refusal{status: status, code: code, message: message})
}

// FailRetryAfter fails with a Retry-After header, in whole seconds.
func (c *Call) FailRetryAfter(status int, wait time.Duration) {
	c.locked(func() { c.out.w.Header().Set("Retry-After", strconv.Itoa(int(wait.Seconds()))) })
	c.Fail(status, "Please try again later.")
}

// Overflow fails with the API's error for a full context.
func (c *Call) Overflow() { c.refuse(overflow(c.Request, c.Tokens()-1)) }

func (c *Call) refuse(f refusal) {
	c.locked(func() {
		if c.started {
			c.stream.fail(f)
		} else {
			f.write(c.out.w, c.API)
		}
		c.end()
	})
}

// Raw ends a call that has sent nothing yet with exactly this response.
func (c *Call) Raw(status int, contentType, body string) {
	c.locked(func() {
		c.out.w.Header().Set("Content-Type", contentType)
		c.out.w.WriteHeader(status)
		_, _ = c.out.w.Write([]byte(body))
		c.end()
	})
}

// Break drops the connection in the middle of the stream, which it begins if need be.
func (c *Call) Break() {
	c.send(func() {})
	c.locked(func() {
		c.broken = true
		c.end()
	})
}

// Closed is closed if the client goes away, or the server stops, before the call
// has ended. A handler holds a call by receiving from it.
func (c *Call) Closed() <-chan struct{} { return c.closed }

// WaitClosed waits for the client to go away, and fails the test if it stays.
func (c *Call) WaitClosed() {
	c.server.t.Helper()
	select {
	case <-c.closed:
	case <-time.After(patience):
		c.server.t.Errorf("mock: the client did not close call %d within %s", c.N, patience)
	}
}

func (c *Call) locked(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.over {
		do()
	}
}

func (c *Call) send(write func()) {
	c.locked(func() {
		c.begin()
		write()
		c.out.w.(http.Flusher).Flush()
	})
}

func (c *Call) begin() {
	if !c.started {
		c.started = true
		if c.prefixes != nil {
			c.server.cache.write(c.prefixes)
		}
		c.out.w.Header().Set("Content-Type", "text/event-stream")
		c.stream.start()
	}
}

func (c *Call) end() {
	c.over = true
	close(c.ended)
}

// release hands the response back to net/http.
func (c *Call) release() {
	c.locked(c.end)
	c.stopWatching()
	if c.broken {
		panic(http.ErrAbortHandler)
	}
}

// output writes events. It ignores errors, since a client may go away.
type output struct{ w http.ResponseWriter }

func (o *output) printf(format string, args ...any) { _, _ = fmt.Fprintf(o.w, format, args...) }

// event writes a named event, whose data repeats the name as its type.
func (o *output) event(name string, data object) {
	data["type"] = name
	o.printf("event: %s\ndata: %s\n\n", name, wire.Marshal(data))
}

// halves splits text between two characters.
func halves(text string) []string {
	runes := []rune(text)
	return []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
}
