package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"troupe/tests/harness"
	"troupe/tests/mock"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestAnswersItsTool(t *testing.T) {
	model := mock.New(t, mock.Options{Handler: func(call *mock.Call) {
		if call.N == 1 {
			call.Tool("local_time", "{}")
		} else {
			call.Text("It is ", call.LastText())
		}
	}})
	*server = harness.Start(t, `default_model = "main"`, model.TOML("main", mock.OpenAI)).URL
	t.Setenv("TROUPE_TOKEN", harness.Token)

	require.NoError(t, run())
	require.Equal(t, []string{"local_time"}, model.Requests()[0].ToolNames())
	_, err := time.Parse(time.RFC1123, model.Requests()[1].LastText())
	require.NoError(t, err)
}
