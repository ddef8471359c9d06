// Package readfile lets a model read the parts of its files that it was not given.
package readfile

import (
	"fmt"

	"troupe/actors/session/internal/feature"
	"troupe/messages"
	"troupe/registry"
)

// Feature has no state of its own: the transcript knows which files there are.
type Feature struct{ feature.Base }

// Tools implements [feature.Feature].
func (*Feature) Tools() []*feature.Tool {
	return []*feature.Tool{feature.NewTool(feature.Tool{ToolSpec: messages.ToolSpec{
		Name: "read_attachment", ReadOnly: true,
		Description: "Read more of a file in this conversation, or search it. Give pattern to find lines, then page or offset to read there. " +
			"With only an id, it shows a file's start or an image again.",
	}}, read)}
}

// Access overrides allowedTools, because a file that can't be read would be lost in part.
func (*Feature) Access(s *feature.Session, _ *feature.Tool) feature.Access {
	if s.Transcript.HasFiles || s.Transcript.Forgot {
		return feature.Always
	}
	return feature.IfAllowed
}

func read(_ *Feature, s *feature.Session, callID string, query messages.ReadQuery) (string, error) {
	if !messages.IsAttachmentID(query.ID) {
		return "", fmt.Errorf("%w: %.80q is not an attachment's id. %s", registry.ErrArguments, query.ID, s.Transcript.ListAttachments())
	}
	s.Read(callID, query)
	return "", feature.ErrUnderWay
}
