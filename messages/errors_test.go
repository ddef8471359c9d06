package messages_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"troupe/messages"
)

func TestRefusalsShowThroughWrapping(t *testing.T) {
	err := fmt.Errorf("prompt: %w", messages.Errorf(messages.SessionAttachmentInvalid, "image %d is cut short", 2).Because(messages.InvalidImage))
	assert.EqualError(t, err, "prompt: image 2 is cut short")
	assert.Equal(t, messages.SessionAttachmentInvalid, messages.CodeOf(err))
	assert.True(t, messages.ReasonOf(err).IsAdmission())
	assert.False(t, messages.AttachmentCorrupt.IsAdmission())
	assert.Empty(t, messages.CodeOf(assert.AnError))
	assert.Empty(t, messages.ReasonOf(assert.AnError))
}
