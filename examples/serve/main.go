// Serve embeds a host with a Go tool and an MCP server, and serves the API and the
// page under /agents/, beside a route of its own. It needs TROUPE_TOKEN to be set.
//
//	go run ./examples/serve [-model PROVIDER/NAME] MCP-SERVER-COMMAND...
package main

import (
	"context"
	"flag"
	"log"
	"net/http"
	"os"
	"time"

	"troupe"
	"troupe/examples/standin"
	"troupe/mcp"
	"troupe/provider"
	"troupe/registry"
	"troupe/server"
)

func main() {
	name := flag.String("model", "", standin.Usage)
	flag.Parse()
	servers := &mcp.Servers{Configs: map[string]mcp.Config{"tools": {Command: flag.Args()}}}
	host := must(troupe.Open(options("troupe-data", must(standin.Or(*name, provider.Echo())), servers)))
	mux := routes(host, os.Getenv("TROUPE_TOKEN"))
	log.Print("open http://127.0.0.1:8080/agents/")
	// A kill loses nothing. To let running work finish first, call host.Close and then servers.Close.
	log.Fatal(http.ListenAndServe("127.0.0.1:8080", mux))
}

func options(dir string, model registry.Model, servers *mcp.Servers) troupe.Options {
	today := must(registry.NewTool("today", "Get today's date.", func(context.Context, registry.ToolCall, struct{}) (string, error) {
		return time.Now().Format(time.DateOnly), nil
	}))
	return troupe.Options{Dir: dir, Models: []registry.Model{model}, Tools: []registry.Tool{today}, Setup: servers.Connect}
}

func routes(host *troupe.Host, token string) *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("/agents/", http.StripPrefix("/agents", must(server.New(host, server.Config{Token: token}))))
	mux.HandleFunc("GET /hello", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("hello\n")) })
	return mux
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
