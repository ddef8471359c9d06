package session

import (
	"slices"

	"troupe/messages"
)

// Marks say where in the log a reader finds what a head has no room for. No decision depends on them.
type Marks struct {
	// Run is the start of the run that is under way.
	Run *messages.RunStart `json:",omitzero"`
	// Created is the seq of the session's own first event. The rest are those of the updates that last set each field.
	Created                            uint64
	Agent, System, Tools, AllowedTools uint64 `json:",omitzero"`
	// Rewind is the seq of the latest rewind, which a fork may have from its source.
	Rewind uint64 `json:",omitzero"`
}

func (m *Marks) apply(event messages.Event) {
	switch data := event.Data.(type) {
	case *messages.SessionCreated:
		*m = Marks{Created: event.Seq, Rewind: m.Rewind}
	case *messages.SessionRewound:
		m.Rewind = event.Seq
	case *messages.SessionUpdated:
		for mark, set := range map[*uint64]bool{
			&m.Agent: data.Agent != nil, &m.System: data.System != nil, &m.Tools: data.Tools != nil, &m.AllowedTools: data.AllowedTools != nil,
		} {
			if set {
				*mark = event.Seq
			}
		}
	case *messages.TurnStarted:
		if m.Run == nil {
			m.Run = &messages.RunStart{Seq: event.Seq, StartedAt: event.Time}
		}
	default:
		if messages.EndOfRun(data) != nil {
			m.Run = nil
		}
	}
}

func (m *Marks) settingsSeqs() []uint64 {
	seqs := []uint64{m.Created}
	for _, seq := range []uint64{m.Agent, m.System, m.Tools, m.AllowedTools} {
		if seq != 0 {
			seqs = append(seqs, seq)
		}
	}
	slices.Sort(seqs)
	return slices.Compact(seqs)
}
