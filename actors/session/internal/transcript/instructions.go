package transcript

import (
	"slices"
	"sort"
	"strings"

	"troupe/messages"
)

// Instruction is something that the model must heed for a while, such as a mode. A request
// has it as a message at the place where it began to hold, and another where it ended. In the
// system prompt, each change would make the provider read the whole conversation again.
type Instruction struct {
	Text string
	// Ended tells the model that it holds no longer. It is not said if another
	// instruction with the same Ended takes this one's place.
	Ended string
}

// Instructed holds the instructions of the replies from the event Seq on.
type Instructed struct {
	Seq          uint64
	Instructions []Instruction `json:",omitempty"`
}

// Instruct records the instructions under which the reply at seq was written.
func (t *Transcript) Instruct(seq uint64, instructions []Instruction) {
	if !slices.Equal(instructions, t.instructionsAt(seq)) {
		t.Instructed = append(t.Instructed, Instructed{seq, instructions})
	}
}

// instructedBy returns how many changes had come by the event seq.
func (t *Transcript) instructedBy(seq uint64) int {
	return sort.Search(len(t.Instructed), func(i int) bool { return t.Instructed[i].Seq > seq })
}

func (t *Transcript) instructionsAt(seq uint64) []Instruction {
	if n := t.instructedBy(seq); n > 0 {
		return t.Instructed[n-1].Instructions
	}
	return nil
}

// forgetInstructions drops the changes that no reply after the event seq goes by.
func (t *Transcript) forgetInstructions(seq uint64) {
	t.Instructed = slices.Delete(t.Instructed, 0, max(t.instructedBy(seq)-1, 0))
}

// instructBefore tells the model what has changed for the first reply from an entry on. That
// comes ahead of the messages that the reply answers. If the reply is still to come, it goes by current.
func (p *Projection) instructBefore(entry int, current []Instruction) {
	t := p.from
	if len(t.Instructed)+len(current) == 0 || entry > 0 && !t.Entries[entry-1].IsReply() {
		return
	}
	next := slices.IndexFunc(t.Entries[entry:], func(e Entry) bool { return e.IsReply() })
	if next >= 0 {
		current = t.instructionsAt(t.Entries[entry+next].Seq)
	}
	changes := describeChanges(p.told, current)
	p.told = current
	if len(changes) == 0 {
		return
	}
	content := []messages.Block{messages.Text(hostMark + strings.Join(changes, "\n\n"))}
	p.add(messages.ModelMessage{Role: messages.RoleUser, Content: content})
	if next >= 0 {
		p.spans[entry+next].tokens += Tokens(content)
	} else {
		p.history += Tokens(content)
		p.reported += Tokens(content)
	}
}

func describeChanges(before, after []Instruction) (changes []string) {
	for _, old := range before {
		if !slices.ContainsFunc(after, func(other Instruction) bool { return other.Ended == old.Ended }) {
			changes = append(changes, old.Ended)
		}
	}
	for _, instruction := range after {
		if !slices.Contains(before, instruction) {
			changes = append(changes, instruction.Text)
		}
	}
	return changes
}
