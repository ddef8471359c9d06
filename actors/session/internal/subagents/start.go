package subagents

import (
	"cmp"
	"slices"

	"troupe/actors/session/internal/blocks"
	"troupe/actors/session/internal/feature"
	"troupe/actors/session/internal/settings"
	"troupe/messages"
)

// choice is what a child is to be. Without an agent of its own it is a copy of its
// parent, and without a model it follows its parent's.
type choice struct {
	ref   messages.AgentID
	agent *messages.Agent
	model string
}

// choose refuses a child that could not start. The tree's size is checked where it is known, when the mail arrives.
func choose(s *feature.Session, agent, model string, withImages bool) (choice, *messages.Error) {
	if len(s.Settings.Ancestors) >= s.Limits.MaxDepth {
		return choice{}, messages.Errorf(messages.SubagentLimit, "subagents go at most %d levels deep, so this one can start none", s.Limits.MaxDepth)
	}
	chosen := choice{model: model}
	if agent != "" {
		var refusal *messages.Error
		chosen.ref, chosen.agent, refusal = findMember(s, agent)
		if refusal != nil {
			return chosen, refusal
		}
		chosen.model = cmp.Or(model, chosen.agent.Model)
	}
	if chosen.model == "" {
		return chosen, nil
	}
	if _, refusal := s.Offer.Model(chosen.model); refusal != nil || !withImages {
		return chosen, refusal
	}
	return chosen, settings.CheckTakesImages(&messages.SessionCreated{Model: chosen.model, Ancestors: []string{s.Settings.SessionID}}, s.Offer)
}

// start sends mail, which holds the child's first message, and returns the child as it starts out.
func (f *Feature) start(s *feature.Session, label, agent, model string, mail messages.Mail) (messages.Session, *messages.Error) {
	chosen, refusal := choose(s, agent, model, blocks.HasImages(mail.Content))
	refusal = cmp.Or(s.Inbox.CheckContent(mail.Content), refusal)
	if refusal != nil {
		return messages.Session{}, refusal
	}
	mail.Kind, mail.To, mail.Agent = messages.MailStart, messages.ChildID(s.Settings.SessionID, s.NextSeq()), chosen.ref
	mail.Child = &messages.SessionCreated{
		SessionID:     mail.To,
		Ancestors:     append(slices.Clone(s.Settings.Ancestors), s.Settings.SessionID),
		User:          s.Settings.User,
		Title:         cmp.Or(blocks.Headline(label), blocks.Headline(messages.TextOf(mail.Content))),
		Model:         cmp.Or(chosen.model, s.Settings.Model),
		FollowsParent: chosen.model == "",
		AllowedTools:  s.Settings.AllowedTools,
	}
	mail.Child.QuestionTimeoutSeconds = settings.QuestionTimeoutSeconds(s.Settings)
	// A copy of its parent goes by the parent's model, whatever their agent says.
	mail.Child.ModelChosen = s.Settings.Agent != nil && (model != "" || agent == "")
	f.send(s, mail)

	child := *mail.Child
	child.Agent = s.Settings.Agent
	if chosen.agent != nil {
		child.Agent = &messages.SessionAgent{Agent: *chosen.agent}
	}
	return settings.View(&child), nil
}

// OnPost gives a copy of its parent the parent's agent, system prompt and tools. They can
// be large, and one commit can start a thousand children, so the log leaves them out.
func (*Feature) OnPost(s *feature.Session, mail *messages.Mail) {
	if mail.Kind == messages.MailStart && mail.Agent.Name == "" {
		mail.Child = new(*mail.Child)
		mail.Child.Agent, mail.Child.System, mail.Child.Tools = s.Settings.Agent, s.Settings.System, s.Settings.Tools
	}
}

func (f *Feature) startForCaller(s *feature.Session, request *messages.StartChild) *messages.Reply {
	schema, refusal := settings.CheckOutputSchema(request.OutputSchema)
	if refusal != nil {
		return &messages.Reply{Refusal: refusal}
	}
	seq, mail := s.NextSeq(), messages.Mail{Source: messages.FromUser, RPCID: request.RPCID, Content: request.Content, OutputSchema: schema}
	view, refusal := f.start(s, request.Label, request.Agent, request.Model, mail)
	if refusal != nil {
		return &messages.Reply{Refusal: refusal}
	}
	view.Status, view.Seq, view.CreatedAt, view.UpdatedAt = messages.Running, 1, s.Inbox.Now, s.Inbox.Now
	return &messages.Reply{Value: messages.Posted{Seq: seq, Child: view}}
}
