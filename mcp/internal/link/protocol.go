package link

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"troupe/internal/tracecontext"
	"troupe/messages"
)

const (
	methodInitialize  = "initialize"
	methodInitialized = "notifications/initialized"
	methodDiscover    = "server/discover"
	methodPing        = "ping"
	methodList        = "tools/list"
	methodCall        = "tools/call"
	methodCancelled   = "notifications/cancelled"
	methodListChanged = "notifications/tools/list_changed"
	methodListen      = "subscriptions/listen"
	methodListening   = "notifications/subscriptions/acknowledged"

	// statelessVersion has no initialize and no session: each request says who sends it.
	statelessVersion = "2026-07-28"

	// maxPages and maxListBytes end a list whose server ignores the cursor.
	maxPages     = 1000
	maxListBytes = 16 << 20
)

// sessionVersions are the versions that begin with initialize, newest first.
var sessionVersions = []string{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}

type clientInfo struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

var thisClient = &clientInfo{Name: "troupe", Version: "1"}

// greeting is what a server says of itself.
type greeting struct {
	// version is read under Link.mu, since the server may ask something before it is set.
	version      string
	instructions string
	hasTools     bool
	// announces says that the server tells of changes to its tools.
	announces bool
}

func (l *Link) protocolVersion() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.version
}

// params are those of every request that is sent. Each method sets its own few.
type params struct {
	Name            string          `json:"name,omitzero"`
	Arguments       json.RawMessage `json:"arguments,omitzero"`
	Cursor          string          `json:"cursor,omitzero"`
	Notifications   object          `json:"notifications,omitzero"`
	ProtocolVersion string          `json:"protocolVersion,omitzero"`
	ClientInfo      *clientInfo     `json:"clientInfo,omitzero"`
	Capabilities    *struct{}       `json:"capabilities,omitzero"`
	Meta            meta            `json:"_meta,omitzero"`
}

type meta struct {
	Caller          any         `json:"troupe/caller,omitzero"`
	Traceparent     string      `json:"traceparent,omitzero"`
	Tracestate      string      `json:"tracestate,omitzero"`
	ProgressToken   int64       `json:"progressToken,omitzero"`
	ProtocolVersion string      `json:"io.modelcontextprotocol/protocolVersion,omitzero"`
	ClientInfo      *clientInfo `json:"io.modelcontextprotocol/clientInfo,omitzero"`
	Capabilities    *struct{}   `json:"io.modelcontextprotocol/clientCapabilities,omitzero"`
}

// complete adds what the protocol wants in a request's _meta.
func (m *meta) complete(request *outgoing) {
	if request.method == methodCall {
		// Reports of progress keep a proxy from ending a long call as idle.
		m.ProgressToken = request.id
	}
	if request.version == statelessVersion {
		m.ProtocolVersion, m.ClientInfo, m.Capabilities = statelessVersion, thisClient, &struct{}{}
	}
}

// greet sends initialize or server/discover, and keeps what the server says.
func (l *Link) greet(ctx context.Context, request outgoing, p params, versions []string) error {
	result, err := l.request(ctx, request, p)
	if err != nil {
		return err
	}
	var said struct {
		ProtocolVersion   string   `json:"protocolVersion"`
		SupportedVersions []string `json:"supportedVersions"`
		Instructions      any      `json:"instructions"`
		Capabilities      struct {
			Tools object `json:"tools"`
		} `json:"capabilities"`
	}
	if err := messages.Unmarshal(result, &said); err != nil {
		return fmt.Errorf("its answer to %s can't be read: %w", request.method, err)
	}
	theirs := append(said.SupportedVersions, said.ProtocolVersion) //nolint:gocritic // Either method fills one of the two.
	i := slices.IndexFunc(versions, func(version string) bool { return slices.Contains(theirs, version) })
	if i < 0 {
		return fmt.Errorf("it speaks only the protocol version %q", strings.TrimSpace(strings.Join(theirs, " ")))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.version, l.hasTools, l.announces = versions[i], said.Capabilities.Tools != nil, said.Capabilities.Tools["listChanged"] == true
	l.instructions, _ = said.Instructions.(string)
	return nil
}

// initialize begins a session in one of the sessionVersions.
func (l *Link) initialize() error {
	hello := params{ProtocolVersion: sessionVersions[0], ClientInfo: thisClient, Capabilities: &struct{}{}}
	if err := l.greet(l.alive, outgoing{method: methodInitialize}, hello, sessionVersions); err != nil {
		return err
	}
	return l.notify(l.alive, l.version, methodInitialized, object{})
}

// discover begins to speak the statelessVersion.
func (l *Link) discover(ctx context.Context) error {
	if err := l.greet(ctx, outgoing{method: methodDiscover, version: statelessVersion}, params{}, []string{statelessVersion}); err != nil {
		return err
	}
	if l.announces {
		go l.keepOpen(l.listenForChanges)
	}
	return nil
}

func (l *Link) listenForChanges() (again bool) {
	_, err := l.request(l.alive, outgoing{method: methodListen, version: l.version}, params{Notifications: object{"toolsListChanged": true}})
	return !isUnknownMethod(err)
}

// Tools returns each tool as the server wrote it, and how long the server says
// that the list is good for, or 0.
func (l *Link) Tools() (tools []json.RawMessage, ttl time.Duration, err error) {
	if !l.hasTools {
		return nil, 0, nil
	}
	ctx, cancel := context.WithTimeout(l.alive, connectTimeout)
	defer cancel()
	cursor, size := "", 0
	for range maxPages {
		var page struct {
			Tools      []json.RawMessage `json:"tools"`
			NextCursor string            `json:"nextCursor"`
			TTLMs      any               `json:"ttlMs"`
		}
		result, err := l.request(ctx, outgoing{method: methodList, version: l.version}, params{Cursor: cursor})
		size += len(result)
		if size > maxListBytes {
			return nil, 0, fmt.Errorf("its list of tools is over %d MiB", maxListBytes>>20)
		}
		if err == nil {
			err = messages.Unmarshal(result, &page)
		}
		if err != nil {
			return nil, 0, err
		}
		tools = append(tools, page.Tools...)
		milliseconds, _ := page.TTLMs.(float64)
		if own := time.Duration(min(milliseconds, 1e9)) * time.Millisecond; own > 0 && (ttl == 0 || own < ttl) {
			ttl = own
		}
		if page.NextCursor == "" {
			return tools, ttl, nil
		}
		cursor = page.NextCursor
	}
	return nil, 0, fmt.Errorf("its list of tools has over %d pages", maxPages)
}

// Call is a call of a tool.
type Call struct {
	Name      string
	Arguments json.RawMessage
	// Caller goes into _meta["troupe/caller"].
	Caller any
	// Mirrored comes from the tool's schema, by [MirroredIn].
	Mirrored []Mirrored
}

// Call sends a call once, and returns its result as the server wrote it.
func (l *Link) Call(ctx context.Context, call Call) (json.RawMessage, error) {
	request := outgoing{method: methodCall, version: l.version, header: http.Header{}}
	if l.version == statelessVersion {
		request.header = call.header()
	}
	// The protocol has the span in _meta, but proxies and most HTTP servers look for the header.
	span := tracecontext.Of(ctx)
	tracecontext.SetHeader(request.header, span)
	about := meta{Caller: call.Caller, Traceparent: span.Traceparent, Tracestate: span.Tracestate}
	return l.request(ctx, request, params{Name: call.Name, Arguments: call.Arguments, Meta: about})
}
