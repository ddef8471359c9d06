package mock

import (
	"net/http"

	"troupe/internal/provider/wire"
)

// tokensRead is the input that a reply reports. Ollama drops the oldest messages until
// a request fits its window, and cuts to about half of that if the last is too long.
func (o Options) tokensRead(r *Request) int {
	if o.Dialect != "ollama" || o.ContextWindow == 0 {
		return r.Tokens()
	}
	for i := range r.Messages {
		kept := Request{System: r.System, Tools: r.Tools, Messages: r.Messages[i:]}
		if kept.Tokens() <= o.ContextWindow {
			return kept.Tokens()
		}
	}
	return o.ContextWindow/2 + 2
}

// listLoaded answers as Ollama does for the models that it has in memory.
func (s *Server) listLoaded(w http.ResponseWriter, _ *http.Request) {
	models := []object{{"name": "another:latest", "context_length": 512}}
	if name := s.loaded.Load(); name != nil {
		models = append(models, object{"name": *name + ":latest", "context_length": s.options.ContextWindow})
	}
	_, _ = w.Write(wire.Marshal(object{"models": models}))
}
