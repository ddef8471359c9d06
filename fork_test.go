package troupe_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/attachment/imagetest"
	"troupe/internal/store"
	"troupe/messages"
	"troupe/registry"
	"troupe/tests/mock"
	"troupe/tests/rig"
)

func TestAForkHasFinishedTurnsAndTheirImagesOnly(t *testing.T) {
	server := mock.New(t, mock.Options{})
	r := rig.New(t, server, troupe.Options{})
	r.Send(rig.ImagePart(mock.PNG(1)), rig.TextPart("one"))
	call := server.Next()
	r.Send(rig.ImagePart(mock.PNG(2)), rig.TextPart("two"))
	call.Reply("first answer")
	server.Next()
	added := rig.Logged[*messages.InboxAdded](r, r.ID)

	fork, err := r.Fork(r.Ctx, r.ID, messages.ForkRequest{})
	require.NoError(t, err)
	require.Equal(t, messages.Idle, fork.Status)
	require.Empty(t, fork.Inbox)
	require.NoError(t, r.Delete(r.Ctx, r.ID))
	r.Restart()

	r.ID = fork.ID
	_, data, err := r.Attachment(r.Ctx, r.ID, added[0].Content[0].Attachment.AttachmentID)
	require.NoError(t, err)
	require.Equal(t, mock.PNG(1), data)
	_, _, err = r.Attachment(r.Ctx, r.ID, added[1].Content[0].Attachment.AttachmentID)
	require.Equal(t, messages.AttachmentNotReferenced, messages.ReasonOf(err))

	r.Send(rig.TextPart("three"))
	call = server.Next()
	require.Equal(t, []string{"one", "three"}, call.UserTexts())
	require.Len(t, call.Images(), 1)
}

// collect removes every image that nothing cites.
func collect(r *rig.Rig) int {
	r.T.Helper()
	removed, err := r.Store.Collect(r.Ctx, time.Now().Add(time.Hour), func(string) bool { return false })
	require.NoError(r.T, err)
	return removed
}

func TestAForkNeedsNoImageOfAMessageThatOnlyWaited(t *testing.T) {
	server := mock.New(t, mock.Options{})
	r := rig.New(t, server, troupe.Options{})
	one := r.Send(rig.TextPart("one"))
	call := server.Next()
	r.Send(rig.TextPart("two"))
	withdrawn := r.Send(rig.ImagePart(mock.PNG(1)))
	call.Reply("first answer")
	r.Wait(one)
	require.NoError(t, r.Remove(r.Ctx, r.ID, withdrawn.MessageID))
	require.Equal(t, 1, collect(r))

	_, err := r.Fork(r.Ctx, r.ID, messages.ForkRequest{})
	require.NoError(t, err)
}

// What a killed node has staged stays in PostgreSQL for an hour, with any image that it cites.
func TestAForkCitesItsImagesInTheWriteThatCreatesIt(t *testing.T) {
	r := rig.New(t, rig.Echoing(t), troupe.Options{})
	r.Wait(r.Send(rig.ImagePart(mock.PNG(1))))
	r.Store.OnStage.Set(refuseStagedCitations)
	_, err := r.Fork(r.Ctx, r.ID, messages.ForkRequest{})
	require.NoError(t, err)
	require.NoError(t, r.Delete(r.Ctx, r.ID))
	require.Zero(t, collect(r))
}

// refuseStagedCitations fails whatever is staged after a history of one page.
func refuseStagedCitations(after uint64) error {
	if after > 0 {
		return store.ErrNotFound
	}
	return nil
}

func TestAForkOfMoreImagesThanOneWriteCitesKeepsAllOrNone(t *testing.T) {
	const prompts, each = 51, 20
	r := rig.New(t, nil, troupe.Options{Models: []registry.Model{rig.InstantModel(0)}})
	for prompt := range prompts {
		var images []messages.Part
		for n := range each {
			images = append(images, rig.ImagePart(imagetest.SmallPNG(prompt*each+n)))
		}
		r.Wait(r.Send(images...))
	}
	fork, err := r.Fork(r.Ctx, r.ID, messages.ForkRequest{})
	require.NoError(t, err)
	require.NoError(t, r.Delete(r.Ctx, r.ID))
	require.Zero(t, collect(r))

	r.Store.OnStage.Set(refuseStagedCitations)
	_, err = r.Fork(r.Ctx, fork.ID, messages.ForkRequest{})
	require.Error(t, err)
	require.NoError(t, r.Delete(r.Ctx, fork.ID))
	require.Equal(t, prompts*each, collect(r))
}

func TestAForkedChildThatCannotBeMadeIsRefused(t *testing.T) {
	server := mock.New(t, mock.Options{})
	r := rig.New(t, server, troupe.Options{})
	r.Send(rig.ImagePart(mock.PNG(1)))
	server.Next().Reply("seen")
	r.Store.OnStage.Set(func(uint64) error { return store.ErrNotFound })
	r.Send(rig.TextPart("delegate"))
	call := server.Next()
	call.Tool("subagent", `{"description":"d","prompt":"p","fork":true}`)
	call.Finish()
	require.NotNil(t, rig.First[*messages.MailSettled](r).Refusal)

	require.NoError(t, r.Delete(r.Ctx, r.ID))
	require.Equal(t, 1, collect(r))
}

func TestAForkAtASeqEndsWithTheTurnBeforeIt(t *testing.T) {
	r := rig.New(t, rig.Echoing(t), troupe.Options{})
	r.Wait(r.Send(rig.TextPart("one")))
	second := r.Wait(r.Send(rig.TextPart("two")))
	last := r.View().Seq
	for seq, turns := range map[uint64]int{1: 0, second.Seq - 1: 1, second.Seq + 1: 1, last: 2} {
		fork, err := r.Fork(r.Ctx, r.ID, messages.ForkRequest{Seq: seq})
		require.NoError(t, err)
		require.Len(t, rig.Logged[*messages.TurnEnded](r, fork.ID), turns)
	}
	_, err := r.Fork(r.Ctx, r.ID, messages.ForkRequest{Seq: last + 1})
	require.Equal(t, messages.RequestInvalid, messages.CodeOf(err))
}

// Control characters take six bytes each in JSON.
func TestTheLargestMessageIsTakenAndForked(t *testing.T) {
	r := rig.New(t, nil, troupe.Options{Models: []registry.Model{rig.InstantModel(0)}})
	text := strings.Repeat("\x01", r.Limits().MaxTextBytes)
	_, err := r.Ask(r.Ctx, r.ID, text+"x")
	require.Equal(t, messages.RequestTooLarge, messages.CodeOf(err))
	require.Equal(t, messages.EndCompleted, r.Wait(r.Send(rig.TextPart(text))).Reason)

	fork, err := r.Fork(r.Ctx, r.ID, messages.ForkRequest{})
	require.NoError(t, err)
	require.True(t, text == messages.TextOf(rig.Logged[*messages.UserMessage](r, fork.ID)[0].Content))
}
