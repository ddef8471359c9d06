// Package tests holds the black-box tests, which run the real binary against
// the strict mock provider.
package tests

import (
	"crypto/sha256"
	"fmt"
	"os"
	"testing"

	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

// TestMain also plays the other processes that tests start.
func TestMain(m *testing.M) {
	switch replica, tools := os.Getenv(replicaVariable), os.Getenv(stdioVariable); {
	case replica != "":
		serveAsReplica(replica)
	case tools != "":
		serveBenchTools(tools)
	default:
		harness.Main(m)
	}
}

// serve starts a host whose default model, "main", is a mock. Further config follows that model's table.
func serve(t *testing.T, options mock.Options, config ...string) (*harness.Host, *mock.Server) {
	t.Helper()
	server := mock.New(t, options)
	config = append([]string{`default_model = "main"`, server.TOML("main", mock.OpenAI)}, config...)
	return harness.Start(t, config...), server
}

// parrot answers each call with its last text.
var parrot = mock.Options{Handler: func(call *mock.Call) { call.Text("re: ", call.LastText()) }}

// imageData returns the bytes of the images that a model was sent.
func imageData(images []mock.Image) [][]byte {
	var data [][]byte
	for _, image := range images {
		data = append(data, image.Data)
	}
	return data
}

// imageID returns the attachment id of an image that admission keeps byte for byte.
func imageID(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

func texts(text string) []messages.Part { return []messages.Part{harness.Text(text)} }
