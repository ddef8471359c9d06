// Package usechat serves the AI SDK's useChat: its requests, its UI messages and its stream of chunks.
// The source of the npm package ai, in src/ui and src/ui-message-stream, is the specification.
//
// It keeps no state. The client sends its whole history each time, and only what is new in that is
// read: the last message, and the answers to open questions. All else comes from the session.
//
// A UI message of the assistant is here called a reply. It holds every step from one
// of the user's messages to the next, so it may span several of Troupe's turns.
package usechat

import (
	"cmp"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"troupe/messages"
	"troupe/server/internal/gate"
)

// AgentPath is the parameter of every route. huma reads only embedded types that are exported.
type AgentPath struct {
	Agent string `path:"name" doc:"The agent's name."`
}

// ChatPath names a chat.
type ChatPath struct {
	AgentPath
	ChatID string `path:"chatId" doc:"The id that useChat was given, or that of a session of the agent."`
}

type historyParams struct {
	ChatPath
	Before string `query:"before" doc:"The before of the page that follows."`
	Limit  int    `query:"limit" minimum:"1" maximum:"1000" doc:"About how many messages and steps to read; 1000 unless given."`
}

// chat is one request's hold on the session behind a chat id.
type chat struct {
	*gate.Call
	sessionID string
}

func open(c *gate.Call, agent, chatID string, create bool) (chat, error) {
	id, err := c.Caller.Chat(c.Context(), agent, chatID, create)
	return chat{c, id}, err
}

// isUnused reports whether an error is that of a chat id which has had no message yet.
func isUnused(chatID string, err error) bool {
	return messages.CodeOf(err) == messages.SessionNotFound && !messages.IsSessionID(chatID)
}

// Register adds the routes to a gate.
func Register(g *gate.Gate) {
	send := gate.HandleBody(g, gate.Route{Pattern: "POST /v1/agents/{name}/chat", ID: "chat-send", Summary: "Take a request of useChat, and stream the reply", Status: http.StatusOK, MaxBody: g.Bodies.Images},
		func(c *gate.Call, p *AgentPath, request ChatRequest) (*gate.None, error) {
			return nil, serveSend(c, p.Agent, request)
		})
	resume := gate.Handle(g, gate.Route{Pattern: "GET /v1/agents/{name}/chat/{chatId}/stream", ID: "chat-resume", Summary: "Stream a chat's last reply from its start", Status: http.StatusOK},
		func(c *gate.Call, p *ChatPath) (*gate.None, error) { return nil, serveResume(c, p) })
	for _, operation := range []*huma.Operation{send, resume} {
		gate.DescribeAnswer(operation, http.StatusOK, "The AI SDK's UI message stream. Each data line is a chunk.",
			map[string]*huma.Schema{gate.StreamType: {Type: huma.TypeObject}})
	}
	gate.DescribeAnswer(resume, http.StatusNoContent, "The chat has no reply.", nil)

	gate.Handle(g, gate.Route{Pattern: "GET /v1/agents/{name}/chat/{chatId}", ID: "chat-history", Summary: "Read a chat as useChat takes it"},
		func(c *gate.Call, p *historyParams) (*gate.Reply[ChatHistory], error) {
			switch chat, err := open(c, p.Agent, p.ChatID, false); {
			case isUnused(p.ChatID, err):
				return gate.Answer(ChatHistory{Messages: []ChatMessage{}}, nil)
			case err != nil:
				return nil, err
			default:
				return gate.Answer(chat.history(p.Before, cmp.Or(p.Limit, 1000)))
			}
		})
	gate.HandleBody(g, gate.Route{Pattern: "POST /v1/agents/{name}/chat/{chatId}/steer", ID: "chat-steer", Summary: "Add a message to the reply that is under way", Status: http.StatusAccepted, MaxBody: g.Bodies.Images},
		func(c *gate.Call, p *ChatPath, message ChatSteer) (*gate.Reply[messages.Accepted], error) {
			chat, err := open(c, p.Agent, p.ChatID, true)
			if err != nil {
				return nil, err
			}
			return gate.Answer(chat.steer(message))
		})
	gate.Handle(g, gate.Route{Pattern: "POST /v1/agents/{name}/chat/{chatId}/stop", ID: "chat-stop", Summary: "Stop the reply that is under way"},
		func(c *gate.Call, p *ChatPath) (*gate.None, error) {
			chat, err := open(c, p.Agent, p.ChatID, false)
			if err == nil {
				_, err = c.Caller.Cancel(c.Context(), chat.sessionID, messages.CancelRequest{Descendants: true})
			}
			return nil, err
		})
}

// serveResume replays the last reply even if it is over. It may have ended since the client last
// heard of it, and the answer that nothing streams would then leave half of it on the screen.
func serveResume(c *gate.Call, p *ChatPath) error {
	var page []messages.Message
	chat, err := open(c, p.Agent, p.ChatID, false)
	if err == nil {
		page, _, err = chat.readBack("", 8)
	}
	if err != nil && !isUnused(p.ChatID, err) {
		return err
	}
	replies := split(chat.sessionID, page)
	if len(replies) == 0 || replies[len(replies)-1].opener == nil {
		c.WriteHeader(http.StatusNoContent)
		return nil
	}
	opener := replies[len(replies)-1].opener
	return chat.stream(opener.Seq, follower{openerID: opener.ID})
}
