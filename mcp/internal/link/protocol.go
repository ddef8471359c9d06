package link

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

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

	maxPages = 1000
)

// sessionVersions are the versions that begin with initialize, newest first.
var sessionVersions = []string{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}

var clientInfo = object{"name": "troupe", "version": "1"}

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

// withMeta adds what the protocol wants in a request's _meta.
func withMeta(request *outgoing, params object) object {
	meta := object{}
	if own, ok := params["_meta"].(object); ok {
		maps.Copy(meta, own)
	}
	if request.method == methodCall {
		// Reports of progress keep a proxy from ending a long call as idle.
		meta["progressToken"] = request.id
	}
	if request.version == statelessVersion {
		meta["io.modelcontextprotocol/protocolVersion"] = statelessVersion
		meta["io.modelcontextprotocol/clientInfo"] = clientInfo
		meta["io.modelcontextprotocol/clientCapabilities"] = object{}
	}
	if len(meta) > 0 {
		params["_meta"] = meta
	}
	return params
}

// greet sends initialize or server/discover, and keeps what the server says.
func (l *Link) greet(ctx context.Context, request outgoing, params object, versions []string) error {
	result, err := l.request(ctx, request, params)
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
	params := object{"protocolVersion": sessionVersions[0], "clientInfo": clientInfo, "capabilities": object{}}
	if err := l.greet(l.alive, outgoing{method: methodInitialize}, params, sessionVersions); err != nil {
		return err
	}
	return l.notify(l.alive, l.version, methodInitialized, object{})
}

// discover begins to speak the statelessVersion.
func (l *Link) discover(ctx context.Context) error {
	if err := l.greet(ctx, outgoing{method: methodDiscover, version: statelessVersion}, object{}, []string{statelessVersion}); err != nil {
		return err
	}
	if l.announces {
		go l.keepOpen(l.listenForChanges)
	}
	return nil
}

func (l *Link) listenForChanges() (again bool) {
	_, err := l.request(l.alive, outgoing{method: methodListen, version: l.version}, object{"notifications": object{"toolsListChanged": true}})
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
	params := object{}
	for range maxPages {
		var page struct {
			Tools      []json.RawMessage `json:"tools"`
			NextCursor string            `json:"nextCursor"`
			TTLMs      any               `json:"ttlMs"`
		}
		result, err := l.request(ctx, outgoing{method: methodList, version: l.version}, params)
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
		params = object{"cursor": page.NextCursor}
	}
	return nil, 0, fmt.Errorf("its list of tools has over %d pages", maxPages)
}

// Call is a call of a tool.
type Call struct {
	Name      string
	Arguments json.RawMessage
	Meta      map[string]any
	// Mirrored comes from the tool's schema, by [MirroredIn].
	Mirrored []Mirrored
}

// Call sends a call once, and returns its result as the server wrote it.
func (l *Link) Call(ctx context.Context, call Call) (json.RawMessage, error) {
	request := outgoing{method: methodCall, version: l.version}
	if l.version == statelessVersion {
		request.header = call.header()
	}
	return l.request(ctx, request, object{"name": call.Name, "arguments": call.Arguments, "_meta": call.Meta})
}
