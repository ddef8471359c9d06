package main

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/tests/mock"
)

func Example() {
	fmt.Println(run(context.Background(), ""))
	// Output:
	// tool: check_stock("lantern")
	// model: The warehouse says {"item":"lantern","count":12}
	// <nil>
}

func TestModelFlagReachesAService(t *testing.T) {
	server := mock.New(t, mock.Options{Key: "key", Handler: func(call *mock.Call) {
		if call.N == 1 {
			call.Tool("check_stock", `{"item":"rope"}`)
		} else {
			call.Text("forty")
		}
	}})
	t.Setenv("ANTHROPIC_BASE_URL", server.BaseURL(mock.Anthropic))
	t.Setenv("ANTHROPIC_API_KEY", "key")
	require.NoError(t, run(t.Context(), "anthropic/any"))
	require.JSONEq(t, `{"item":"rope","count":40}`, server.Requests()[1].LastText())
}
