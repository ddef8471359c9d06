package troupe

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"troupe/internal/store"
	"troupe/messages"
	"troupe/registry"
	"troupe/tests/mock"
)

func TestAForkHasFinishedTurnsAndTheirImagesOnly(t *testing.T) {
	server := mock.New(t, mock.Options{})
	r := newRig(t, server, Options{})
	r.send(imagePart(mock.PNG(1)), textPart("one"))
	call := server.Next()
	r.send(imagePart(mock.PNG(2)), textPart("two"))
	call.Reply("first answer")
	server.Next()
	added := logged[*messages.InboxAdded](r, r.id)

	fork, err := r.Fork(r.ctx, r.id, messages.ForkRequest{})
	require.NoError(t, err)
	require.Equal(t, messages.Idle, fork.Status)
	require.Empty(t, fork.Inbox)
	require.NoError(t, r.Delete(r.ctx, r.id))
	r.restart()

	r.id = fork.ID
	_, data, err := r.Attachment(r.ctx, r.id, added[0].Content[0].Attachment.AttachmentID)
	require.NoError(t, err)
	require.Equal(t, mock.PNG(1), data)
	_, _, err = r.Attachment(r.ctx, r.id, added[1].Content[0].Attachment.AttachmentID)
	require.Equal(t, messages.AttachmentNotReferenced, messages.ReasonOf(err))

	r.send(textPart("three"))
	call = server.Next()
	require.Equal(t, []string{"one", "three"}, call.UserTexts())
	require.Len(t, call.Images(), 1)
}

// collect removes every image that nothing cites.
func (r *rig) collect() int {
	r.t.Helper()
	removed, err := r.store.Collect(r.ctx, time.Now().Add(time.Hour), func(string) bool { return false })
	require.NoError(r.t, err)
	return removed
}

func TestAForkNeedsNoImageOfAMessageThatOnlyWaited(t *testing.T) {
	server := mock.New(t, mock.Options{})
	r := newRig(t, server, Options{})
	one := r.send(textPart("one"))
	call := server.Next()
	r.send(textPart("two"))
	withdrawn := r.send(imagePart(mock.PNG(1)))
	call.Reply("first answer")
	r.await(one)
	require.NoError(t, r.Remove(r.ctx, r.id, withdrawn.MessageID))
	require.Equal(t, 1, r.collect())

	_, err := r.Fork(r.ctx, r.id, messages.ForkRequest{})
	require.NoError(t, err)
}

func TestAForkedChildThatCannotBeMadeKeepsNoImage(t *testing.T) {
	server := mock.New(t, mock.Options{})
	r := newRig(t, server, Options{})
	r.send(imagePart(mock.PNG(1)))
	server.Next().Reply("seen")
	r.store.onStage.set(func(after uint64) error {
		if after > 0 {
			return store.ErrNotFound
		}
		return nil
	})
	r.send(textPart("delegate"))
	call := server.Next()
	call.Tool("subagent", `{"description":"d","prompt":"p","fork":true}`)
	call.Finish()
	require.NotNil(t, first[*messages.MailSettled](r).Refusal)

	require.NoError(t, r.Delete(r.ctx, r.id))
	require.Equal(t, 1, r.collect())
}

func TestAForkAtASeqEndsWithTheTurnBeforeIt(t *testing.T) {
	r := newRig(t, echoing(t), Options{})
	r.await(r.send(textPart("one")))
	second := r.await(r.send(textPart("two")))
	last := r.view().Seq
	for seq, turns := range map[uint64]int{1: 0, second.Seq - 1: 1, second.Seq + 1: 1, last: 2} {
		fork, err := r.Fork(r.ctx, r.id, messages.ForkRequest{Seq: seq})
		require.NoError(t, err)
		require.Len(t, logged[*messages.TurnEnded](r, fork.ID), turns)
	}
	_, err := r.Fork(r.ctx, r.id, messages.ForkRequest{Seq: last + 1})
	require.Equal(t, messages.RequestInvalid, messages.CodeOf(err))
}

// Control characters take six bytes each in JSON.
func TestTheLargestMessageIsTakenAndForked(t *testing.T) {
	r := newRig(t, nil, Options{Models: []registry.Model{instantModel(0)}})
	text := strings.Repeat("\x01", r.Limits().MaxTextBytes)
	_, err := r.Ask(r.ctx, r.id, text+"x")
	require.Equal(t, messages.RequestTooLarge, messages.CodeOf(err))
	require.Equal(t, messages.EndCompleted, r.await(r.send(textPart(text))).Reason)

	fork, err := r.Fork(r.ctx, r.id, messages.ForkRequest{})
	require.NoError(t, err)
	require.True(t, text == messages.TextOf(logged[*messages.UserMessage](r, fork.ID)[0].Content))
}
