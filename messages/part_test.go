package messages

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

// Stored receipts hold a hash of this text, so a change to it turns repeats into conflicts.
func TestAnImageHasOneEncodingWhicheverWayItIsGiven(t *testing.T) {
	for _, upload := range []Upload{{Name: "a.png", Data: "AAEC"}, {Name: "a.png", Bytes: []byte{0, 1, 2}}} {
		for want, request := range map[string]any{
			`{"line":"/goal","images":[{"mediaType":"","data":"AAEC","name":"a.png"}]}`: &CommandRequest{Line: "/goal", Images: []Upload{upload}},
			`{"content":[{"type":"image","data":"AAEC","name":"a.png"}]}`:               &PromptRequest{Content: []Part{upload.Part()}},
		} {
			for _, marshal := range []func(any) ([]byte, error){Marshal, json.Marshal} {
				text, err := marshal(request)
				require.NoError(t, err)
				require.Equal(t, want, string(text))
			}
		}
	}
}

func TestAPartWithBrokenTextCanBeEncoded(t *testing.T) {
	text, err := Marshal(Part{Type: BlockText, Text: "<a\xff>"})
	require.NoError(t, err)
	require.Equal(t, "{\"type\":\"text\",\"text\":\"<a\ufffd>\"}", string(text))
}

func TestAnImageInBothFormsHasNoEncoding(t *testing.T) {
	_, err := Marshal(Upload{Data: "AAEC", Bytes: []byte{3}})
	require.ErrorContains(t, err, "both Data and Bytes")
}

func TestOnlyAttachmentsAreCited(t *testing.T) {
	first, second := Ref{AttachmentID: "1"}, Ref{AttachmentID: "2"}
	content := []Block{Image(first), Text("a"), {Type: BlockReasoning}, {Type: BlockToolCall}, Image(second)}
	require.Equal(t, []Ref{first, second}, Citations(content))
}
