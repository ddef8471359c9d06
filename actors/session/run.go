package session

import (
	"slices"

	"troupe/actors/session/internal/feature"
	"troupe/messages"
)

// run is what the turns and the descendants of the present run have come to so far.
type run struct {
	messages.RunEnded
	// Due says that a turn of the run has ended, so the run ends once nothing is at work.
	Due bool `json:",omitzero"`
}

// number returns the number of the run that an open turn is part of.
func (r *run) number() int {
	if r.Due {
		return r.Run
	}
	return r.Run + 1
}

func (s *State) applyToRun(event messages.Event) {
	r := &s.Run
	// A compaction that a caller asks of a session at rest is part of no run.
	if _, fromChild := event.Data.(*messages.MailReceived); fromChild || r.Due || s.Turn != nil {
		r.Usage = r.Usage.Plus(feature.UsedByTree(event.Data))
	}
	switch data := event.Data.(type) {
	case *messages.SessionCreated:
		r.reset()
		s.LastRun = nil
	case *messages.TurnStarted:
		r.Text = ""
	case *messages.AssistantMessage:
		r.Text = messages.TextOf(data.Content)
	case *messages.TurnEnded:
		r.Due, r.Run, r.Reason, r.Error = true, data.Run, data.Reason, data.Error
		if data.Run == 0 {
			// The version that logged this turn had no runs, and none is ended for it now.
			r.reset()
		}
	case *messages.MailSent:
		if data.Kind == messages.MailStop && r.Due {
			r.Reason, r.Error = messages.EndAborted, nil
		}
	case *messages.RunEnded:
		r.reset()
		s.LastRun = &messages.LastRun{RunEnded: *data, Seq: event.Seq}
		s.LastRun.Text, s.LastRun.Output = "", nil
	default:
	}
}

func (r *run) reset() { *r = run{RunEnded: messages.RunEnded{Run: r.Run}} }

// endRun is called when the session is idle and no message waits. It ends the run
// unless work goes on elsewhere, or a feature gives the model more to do.
func (d *decision) endRun() {
	if d.WorksElsewhere() {
		return
	}
	if d.Run.Due {
		end := d.Run.RunEnded
		prolongs := func(f feature.Feature) bool {
			f.OnRunEnd(&d.session, &end)
			return d.Inbox.Len() > 0
		}
		if slices.ContainsFunc(d.Features.All(), prolongs) {
			return
		}
		d.Emit(&end)
	}
	for _, f := range d.Features.All() {
		f.OnRest(&d.session)
	}
}
