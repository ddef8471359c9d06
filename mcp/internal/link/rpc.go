package link

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"troupe/messages"
)

const (
	codeMethodNotFound = -32601
	// maxBackground and backgroundTimeout bound what a server that does not read can pile up.
	maxBackground     = 1024
	backgroundTimeout = 10 * time.Second
)

type object = map[string]any

// outgoing is a JSON-RPC message to the server.
type outgoing struct {
	text []byte
	// method is empty in an answer to the server.
	method string
	// version is the version of the protocol that the message is in, if that is settled.
	version string
	// header holds what an HTTP transport repeats from a call.
	header http.Header
	// id and answer are set if the message is a request.
	id     int64
	answer chan answer
}

func (m *outgoing) answered() bool { return len(m.answer) > 0 }

type answer struct {
	result json.RawMessage
	err    error
}

// incoming is a JSON-RPC message from the server.
type incoming struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Method  string          `json:"method"`
	Result  json.RawMessage `json:"result"`
	Error   *rpcError       `json:"error"`
}

// rpcError is a server's refusal of one request.
type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *rpcError) Error() string { return fmt.Sprintf("%s (code %d)", e.Message, e.Code) }

func isUnknownMethod(err error) bool {
	refusal, refused := errors.AsType[*rpcError](err)
	return refused && refusal.Code == codeMethodNotFound
}

// request sends a request and returns its result. If ctx ends first, the server is told.
func (l *Link) request(ctx context.Context, message outgoing, p params) (json.RawMessage, error) {
	if err := cmp.Or(ctx.Err(), l.Err()); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotRun, err)
	}
	l.expect(&message)
	defer l.forget(message.id)
	p.Meta.complete(&message)
	encoded, err := messages.Marshal(&p)
	if err != nil {
		return nil, err
	}
	message.text = fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, message.id, message.method, encoded)
	err = l.transport.send(ctx, &message)
	if err == nil && !message.answered() {
		select {
		case answer := <-message.answer:
			return answer.result, answer.err
		case <-ctx.Done():
		case <-l.alive.Done():
			err = fmt.Errorf("%w: %w", ErrCutOff, l.Err())
		}
	}
	switch {
	case message.answered():
		answer := <-message.answer
		return answer.result, answer.err
	case ctx.Err() == nil:
		return nil, err
	case message.method == methodCall:
		l.sendLater(methodCancelled, object{"params": object{"requestId": message.id, "reason": ctx.Err().Error()}})
	}
	return nil, ctx.Err()
}

func (l *Link) expect(request *outgoing) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastID++
	request.id, request.answer = l.lastID, make(chan answer, 1)
	l.pending[request.id] = request.answer
}

func (l *Link) forget(id int64) chan<- answer {
	l.mu.Lock()
	defer l.mu.Unlock()
	waiting := l.pending[id]
	delete(l.pending, id)
	return waiting
}

// settle gives a request its answer. Some servers send a numeric id back as a string.
func (l *Link) settle(id []byte, result answer) {
	number, _ := strconv.ParseInt(string(bytes.Trim(id, `"`)), 10, 64)
	if waiting := l.forget(number); waiting != nil {
		waiting <- result
	}
}

// notify sends a message that has no answer: a notification or, without a method, a reply.
func (l *Link) notify(ctx context.Context, version, method string, members object) error {
	members["jsonrpc"] = "2.0"
	if method != "" {
		members["method"] = method
	}
	text, err := messages.Marshal(members)
	if err != nil {
		return err
	}
	return l.transport.send(ctx, &outgoing{text: text, method: method, version: version})
}

// sendLater is notify for a caller that can't wait, such as the reader of the server's output.
func (l *Link) sendLater(method string, members object) {
	select {
	case l.background <- struct{}{}:
	default:
		return
	}
	go func() {
		defer func() { <-l.background }()
		ctx, cancel := context.WithTimeout(l.alive, backgroundTimeout)
		defer cancel()
		// Nothing here depends on the server getting it.
		_ = l.notify(ctx, l.protocolVersion(), method, members)
	}()
}

// receive takes a line, an event or a body from the server. What is not JSON-RPC is skipped.
func (l *Link) receive(text []byte) {
	var (
		message incoming
		batch   []incoming
	)
	switch {
	case messages.Unmarshal(text, &message) == nil:
		l.handle(message)
	case messages.Unmarshal(text, &batch) == nil:
		for _, message := range batch {
			l.handle(message)
		}
	default:
		l.salvage(text)
	}
}

func (l *Link) handle(message incoming) {
	hasID := len(message.ID) > 0 && string(message.ID) != "null"
	switch {
	case message.JSONRPC != "2.0":
	case message.Method == "" && message.Error != nil:
		l.settle(message.ID, answer{err: message.Error})
	case message.Method == "":
		l.settle(message.ID, answer{result: message.Result})
	case hasID && message.Method == methodPing:
		l.sendLater("", object{"id": message.ID, "result": object{}})
	case hasID:
		l.sendLater("", object{"id": message.ID, "error": rpcError{Code: codeMethodNotFound, Message: "this client only calls tools"}})
	case message.Method == methodListChanged || message.Method == methodListening:
		l.markChanged()
	}
}

// An answer has its id first or last, by the SDK that wrote it.
var (
	leadingID  = regexp.MustCompile(`^\{\s*(?:"jsonrpc":\s*"2\.0",\s*"id":\s*(\d+)|"id":\s*(\d+),\s*"jsonrpc":\s*"2\.0"),\s*"(?:result|error)"`)
	trailingID = regexp.MustCompile(`(?s)^\{\s*(?:"jsonrpc":\s*"2\.0",\s*)?"(?:result|error)".*"id":\s*(\d+)(?:,\s*"jsonrpc":\s*"2\.0")?\s*\}\s*$`)

	errUnreadable = fmt.Errorf("%w that could be read: it is not valid JSON-RPC, or is over 64 MiB", ErrCutOff)
)

// salvage looks in text that can't be decoded for an answer, whose request would
// otherwise wait until its time is up. The answer may follow output that had no
// line break. If the answer itself is broken, the request fails.
func (l *Link) salvage(text []byte) {
	var message incoming
	if start := bytes.Index(text, []byte(`{"`)); start > 0 && messages.Unmarshal(text[start:], &message) == nil {
		if message.Method == "" {
			l.handle(message)
		}
		return
	}
	text = ends(text)
	for _, pattern := range []*regexp.Regexp{leadingID, trailingID} {
		if match := pattern.FindSubmatch(text); match != nil {
			l.settle(bytes.Join(match[1:], nil), answer{err: errUnreadable})
			return
		}
	}
}
