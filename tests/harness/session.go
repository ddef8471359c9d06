package harness

import (
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/client"
	"troupe/messages"
)

// Session is a session on a [Host].
type Session struct {
	ID   string
	Host *Host
	// seen is how far the waits have read.
	seen uint64
}

// NewSession creates a session, from the request if there is one.
func (h *Host) NewSession(request ...messages.CreateRequest) *Session {
	h.t.Helper()
	view, err := h.Create(h.Context(), append(request, messages.CreateRequest{})[0])
	require.NoError(h.t, err)
	return h.Session(view.ID)
}

// Session returns a session that exists.
func (h *Host) Session(id string) *Session { return &Session{ID: id, Host: h} }

// Text returns a text part.
func Text(text string) messages.Part { return messages.Part{Type: messages.BlockText, Text: text} }

// Upload returns an image as a caller sends it. The bytes decide its type.
func Upload(data []byte) messages.Upload {
	return messages.Upload{MediaType: "image/png", Data: base64.StdEncoding.EncodeToString(data)}
}

// Image returns an image part.
func Image(data []byte) messages.Part { return Upload(data).Part() }

// Send sends a message that must be accepted.
func (s *Session) Send(mode messages.Mode, content ...messages.Part) messages.Accepted {
	s.Host.t.Helper()
	accepted, err := s.Host.Prompt(s.Host.Context(), s.ID, messages.PromptRequest{Mode: mode, Content: content})
	require.NoError(s.Host.t, err)
	return accepted
}

// Queue sends text as a follow-up.
func (s *Session) Queue(text string) messages.Accepted {
	s.Host.t.Helper()
	return s.Send(messages.Queue, Text(text))
}

// Steer sends text as a steer.
func (s *Session) Steer(text string) messages.Accepted {
	s.Host.t.Helper()
	return s.Send(messages.Steer, Text(text))
}

// Ask sends a follow-up and waits for its answer.
func (s *Session) Ask(content ...messages.Part) messages.Answer {
	s.Host.t.Helper()
	answer, err := s.Host.PromptAndWait(s.Host.Context(), s.ID, messages.PromptRequest{Content: content})
	require.NoError(s.Host.t, err)
	return answer
}

// Run runs a command that the host must know.
func (s *Session) Run(line string, images ...messages.Upload) messages.CommandDone {
	s.Host.t.Helper()
	done, err := s.Host.Command(s.Host.Context(), s.ID, messages.CommandRequest{Line: line, Images: images})
	require.NoError(s.Host.t, err)
	return done
}

// Cancel ends the running turn.
func (s *Session) Cancel(request messages.CancelRequest) messages.Cancelled {
	s.Host.t.Helper()
	cancelled, err := s.Host.Cancel(s.Host.Context(), s.ID, request)
	require.NoError(s.Host.t, err)
	return cancelled
}

// Answer answers a question.
func (s *Session) Answer(questionID string, request messages.AnswerRequest) {
	s.Host.t.Helper()
	_, err := s.Host.Answer(s.Host.Context(), s.ID, questionID, request)
	require.NoError(s.Host.t, err)
}

// View returns the session as it is now.
func (s *Session) View() messages.Session {
	s.Host.t.Helper()
	view, err := s.Host.Get(s.Host.Context(), s.ID)
	require.NoError(s.Host.t, err)
	return view
}

// Events returns the whole log, and requires it to have no gap.
func (s *Session) Events() []messages.Event {
	s.Host.t.Helper()
	var all []messages.Event
	for more := true; more; {
		page, further, err := s.Host.Events(s.Host.Context(), s.ID, messages.EventsRequest{After: uint64(len(all))})
		require.NoError(s.Host.t, err)
		all, more = append(all, page...), further
		require.EqualValues(s.Host.t, len(all), all[len(all)-1].Seq)
	}
	return all
}

// Logged returns the data of all the session's events of one type.
func Logged[P messages.Payload](s *Session) []P {
	s.Host.t.Helper()
	var found []P
	for _, event := range s.Events() {
		if data, ok := event.Data.(P); ok {
			found = append(found, data)
		}
	}
	return found
}

// Await returns the next event of a type for which every condition holds. Each
// wait on a session reads on from where the last one ended.
func Await[P messages.Payload](s *Session, conditions ...func(P) bool) P {
	t := s.Host.t
	t.Helper()
	stream, err := s.Host.Subscribe(s.Host.Context(), s.ID, s.seen)
	require.NoError(t, err)
	defer stream.Close()
	var data P
	for event, err := range stream.All() {
		require.NoError(t, err, "waiting for %T", data)
		s.seen = max(s.seen, event.Seq)
		var holds bool
		data, holds = event.Data.(P)
		for _, condition := range conditions {
			holds = holds && condition(data)
		}
		if holds {
			break
		}
	}
	return data
}

// AwaitIdle waits until the session is idle, and returns it.
func (s *Session) AwaitIdle() messages.Session {
	s.Host.t.Helper()
	for {
		view := s.View()
		s.seen = view.Seq
		if view.Status == messages.Idle {
			return view
		}
		Await(s, func(data messages.Payload) bool {
			switch data.(type) {
			case *messages.TurnEnded, *messages.CompactionEnded:
				return true
			default:
				return false
			}
		})
	}
}

// Refused requires err to be a refusal with a status and a code, and returns it.
func Refused(t testing.TB, err error, status int, code messages.Code) client.Problem {
	t.Helper()
	var problem *client.Problem
	require.ErrorAs(t, err, &problem)
	require.Equal(t, code, problem.Code, problem.Detail)
	require.Equal(t, status, problem.Status, problem.Detail)
	return *problem
}
