package session

import (
	"troupe/messages"
)

// rewind makes every check before it emits anything, so that a refused edit loses no history.
func (d *decision) rewind(request *messages.Rewind) (rewound messages.Rewound, refusal *messages.Error) {
	if d.Status() != messages.Idle || d.WorksElsewhere() {
		return rewound, messages.Errorf(messages.RequestConflict, "only an idle session can be rewound; cancel its work, with that of its descendants, or wait")
	}
	if refusal := d.Transcript.CheckRewind(request.To); refusal != nil {
		return rewound, refusal
	}
	var item messages.InboxItem
	if request.Then != nil {
		item, refusal = d.admitPrompt(request.Then)
		if refusal != nil {
			return rewound, refusal
		}
	}
	event := request.To
	event.Previous = d.Marks.Rewind
	d.Emit(&event)
	rewound.Seq = d.Seq
	if request.Then != nil {
		rewound.Accepted = new(d.accept(messages.Queue, item))
	}
	return rewound, nil
}
