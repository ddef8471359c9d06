package gate

import (
	"net/http"
	"strings"
)

// Protocol is someone else's API, served under a path of its own. Its makers describe
// it, so its routes are left out of the OpenAPI description.
type Protocol struct {
	// Prefix starts each of its paths, and ends in a slash.
	Prefix string
	// Refusal returns the JSON body that its clients expect in place of a problem. It gets
	// every refusal under Prefix: a route's, a guard's, and that of an unknown route or a bad parameter.
	// It may change the problem's status, and add to the answer's header.
	Refusal func(*Problem, http.Header) any
	// NoRoute returns the message for a path under Prefix that no route takes.
	NoRoute func(path string) string
}

// AddProtocol must be called before the protocol's routes are added.
func (g *Gate) AddProtocol(p Protocol) { g.protocols = append(g.protocols, p) }

// protocolOf returns nil for a path of Troupe's own.
func (g *Gate) protocolOf(path string) *Protocol {
	for i := range g.protocols {
		if strings.HasPrefix(path, g.protocols[i].Prefix) {
			return &g.protocols[i]
		}
	}
	return nil
}

// shape returns a refusal as the caller's protocol has it.
func (c *Call) shape(p *Problem) (contentType string, body any) {
	if protocol := c.gate.protocolOf(c.Request.URL.Path); protocol != nil {
		return JSONType, protocol.Refusal(p, c.Header())
	}
	return ProblemType, p
}
