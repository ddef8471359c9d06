package troupe_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/messages"
	"troupe/tests/mock"
	"troupe/tests/rig"
)

func TestARewindEditsResendsAndTakesBack(t *testing.T) {
	server := rig.Echoing(t)
	r := rig.New(t, server, troupe.Options{})
	listed := func(id string) (texts []string) {
		page, err := r.Messages(r.Ctx, id, messages.ConversationRequest{})
		require.NoError(t, err)
		for _, message := range page.Messages {
			texts = append(texts, message.Content[0].Text)
		}
		return texts
	}
	rewind := func(request messages.RewindRequest) messages.Rewound {
		rewound, err := r.Rewind(r.Ctx, r.ID, request)
		require.NoError(t, err)
		if rewound.Accepted != nil {
			r.Wait(*rewound.Accepted)
		}
		return rewound
	}
	lastRequest := func() *mock.Request { return server.Requests()[len(server.Requests())-1] }
	one := r.Wait(r.Send(rig.TextPart("one")))
	two := r.Wait(r.Send(rig.TextPart("two")))

	for code, request := range map[messages.Code]messages.RewindRequest{
		messages.SessionAttachmentInvalid: {MessageID: two.MessageID, Content: []messages.Part{rig.ImagePart([]byte("words"))}},
		messages.RequestInvalid:           {MessageID: two.MessageID, Content: []messages.Part{}},
		messages.MessageNotFound:          {MessageID: "msg_other_2"},
	} {
		_, err := r.Rewind(r.Ctx, r.ID, request)
		require.Equal(t, code, messages.CodeOf(err))
	}
	require.Equal(t, []string{"one", "re: one", "two", "re: two"}, listed(r.ID), "a refused edit rewinds nothing")

	rewoundReply := must(r.Messages(r.Ctx, r.ID, messages.ConversationRequest{})).Messages[3].ID
	edit := messages.RewindRequest{RPCID: "edit", MessageID: two.MessageID, Content: []messages.Part{rig.TextPart("look"), rig.ImagePart(mock.PNG(1))}}
	edit.ClientData = []byte(`{"page":"cart"}`)
	edited := rewind(edit)
	r.Restart()
	require.Equal(t, edited, rewind(edit))
	require.Len(t, server.Requests(), 3, "the repeat did nothing more")

	resent := rewind(messages.RewindRequest{MessageID: edited.Accepted.MessageID, Resend: true})
	require.Zero(t, collect(r))
	require.Equal(t, []string{"one", "look"}, lastRequest().UserTexts())
	require.Len(t, lastRequest().Images(), 1)
	require.Equal(t, edit.ClientData, must(r.Messages(r.Ctx, r.ID, messages.ConversationRequest{})).Messages[2].ClientData)

	taken := rewind(messages.RewindRequest{MessageID: resent.Accepted.MessageID})
	r.Wait(r.Send(rig.TextPart("three")))
	require.Equal(t, []string{"one", "three"}, lastRequest().UserTexts())
	fork, err := r.Fork(r.Ctx, r.ID, messages.ForkRequest{Seq: taken.Seq})
	require.NoError(t, err)
	require.Equal(t, []string{"one", "re: one"}, listed(fork.ID))
	require.Len(t, must(r.Messages(r.Ctx, r.ID, messages.ConversationRequest{Before: rewoundReply})).Messages, 2, "a rewound cursor brings back nothing")

	rewind(messages.RewindRequest{MessageID: one.MessageID})
	require.Empty(t, listed(r.ID))
}

func TestAUserCannotRewindToAMessageThatTheyDoNotSee(t *testing.T) {
	r := rig.New(t, rig.Echoing(t), troupe.Options{Agents: []messages.Agent{{Name: "support"}}})
	user := must(r.AsUser(r.Ctx, troupe.UserGrant{Name: "ann", Agents: []string{"support"}}))
	r.ID = must(user.Chat(r.Ctx, "support", "chat", true))
	must(r.SetTimer(r.Ctx, r.ID, messages.TimerRequest{At: time.Now().Add(50 * time.Millisecond), Content: textParts("for the model")}))
	rig.First[*messages.RunEnded](r)
	both := must(r.Messages(r.Ctx, r.ID, messages.ConversationRequest{})).Messages

	_, err := user.Rewind(r.Ctx, r.ID, messages.RewindRequest{MessageID: both[0].ID, Resend: true})
	require.Equal(t, messages.MessageNotFound, messages.CodeOf(err))
	must(user.Rewind(r.Ctx, r.ID, messages.RewindRequest{MessageID: both[1].ID}))
	require.Empty(t, must(user.Messages(r.Ctx, r.ID, messages.ConversationRequest{})).Messages)
}
