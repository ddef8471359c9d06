package messages_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"troupe/messages"
)

func TestSessionIDs(t *testing.T) {
	id := messages.NewSessionID()
	child := messages.ChildID(id, 7)
	assert.True(t, messages.IsSessionID(id) && messages.IsSessionID(child))
	assert.NotEqual(t, id, messages.NewSessionID())
	assert.NotContains(t, []string{id, messages.ChildID(id, 8), messages.ChildID(child, 7)}, child)
	assert.Equal(t, "ses_7p6mlt2xyezhb4hm3wes", messages.ChildID("ses_aaaaaaaaaaaaaaaaaaaa", 7), "a replay must find the same child")

	for _, bad := range []string{"", id[1:], id + "a", strings.ToUpper(id), id[:10] + "/" + id[11:]} {
		assert.False(t, messages.IsSessionID(bad), bad)
	}
}

func TestItemIDs(t *testing.T) {
	id := messages.NewSessionID()
	item := messages.ItemID(id, messages.MessageItem, 42)
	session, seq, ok := messages.ParseItemID(item, messages.MessageItem)
	assert.True(t, ok)
	assert.Equal(t, id, session)
	assert.Equal(t, uint64(42), seq)

	for _, bad := range []string{"", "msg_", item + "x", messages.ItemID(id, messages.QuestionItem, 42)} {
		_, _, ok := messages.ParseItemID(bad, messages.MessageItem)
		assert.False(t, ok, bad)
	}
}

func TestAttachmentIDs(t *testing.T) {
	hash := strings.Repeat("0f", 32)
	assert.True(t, messages.IsAttachmentID("sha256:"+hash))
	for _, bad := range []string{hash, "sha256:" + hash[1:], "sha256:" + strings.ToUpper(hash), "sha256:" + hash[:30] + ".." + hash[32:]} {
		assert.False(t, messages.IsAttachmentID(bad), bad)
	}
}
