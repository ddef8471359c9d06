package wire

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"troupe/messages"
)

// maxRestatements is how often a call's fragments may repeat all before them by chance.
const maxRestatements = 32

// restatements tells arguments that come as growing prefixes from those that come in
// pieces. The two look alike at first: {"a": and {"a":1} may yet be followed by }.
// So a call holds the longest prefix, and can still make the joined pieces from it.
type restatements struct {
	// lengths are those of the earlier fragments, each of which began the next.
	lengths []int
	// inPieces says that some fragment did not repeat the one before it.
	inPieces bool
}

// addArguments takes a fragment of a call's arguments.
func (p *Part) addArguments(fragment string) {
	sofar := p.Text()
	switch {
	case sofar == "":
	case p.Placeholder():
		p.SetArguments("")
	case fragment == sofar && p.Finished():
		return
	case !p.restated.inPieces && strings.HasPrefix(fragment, sofar):
		if len(p.restated.lengths) < maxRestatements {
			p.restated.lengths = append(p.restated.lengths, len(sofar))
		}
		fragment = fragment[len(sofar):]
	default:
		if joined, possible := p.joined(); possible {
			p.SetArguments(joined)
		}
		p.restated = restatements{inPieces: true}
	}
	if p.reply.grow(len(fragment)) {
		p.text.WriteString(fragment)
	}
}

// passArguments passes on what is new of a call's arguments, for as long as they only grow.
func (p *Part) passArguments() {
	if p.revised || p.block.Name == "" || p.Placeholder() || p.text.Len() == p.passed {
		return
	}
	p.reply.delta(messages.Delta{Call: messages.CallDelta{Index: p.index, ID: p.block.CallID, Name: p.block.Name, Arguments: p.Text()[p.passed:]}})
	p.passed = p.text.Len()
}

// joined returns the arguments as they would be if the prefixes so far were pieces.
func (p *Part) joined() (_ string, possible bool) {
	lengths, last := p.restated.lengths, p.Text()
	if len(lengths) == 0 || len(lengths) == maxRestatements || len(lengths)*len(last) > MaxReplyBytes {
		return "", false
	}
	var all strings.Builder
	for _, n := range lengths {
		all.WriteString(last[:n])
	}
	return all.String() + last, true
}

// SetArguments replaces all that has come of a call's arguments.
func (p *Part) SetArguments(arguments string) {
	p.reply.Count(len(arguments) - p.text.Len())
	p.text.Reset()
	p.text.WriteString(arguments)
	p.restated, p.begun, p.revised = restatements{}, true, p.passed > 0
}

// Finished reports whether a call's arguments are a whole object.
func (p *Part) Finished() bool { return isObject(p.Text()) }

// Placeholder reports whether a call's arguments are {}, which some servers send
// ahead of the real ones.
func (p *Part) Placeholder() bool { return p.Text() == "{}" }

func isObject(text string) bool {
	return strings.HasSuffix(text, "}") && jsontext.Value(text).IsValid()
}

// arguments returns a call's arguments once no more will come.
func (p *Part) arguments() string {
	if joined, possible := p.joined(); possible && !p.Finished() && isObject(joined) {
		return joined
	}
	if messages.Blank(p.Text()) && !p.reply.truncated {
		return "{}"
	}
	return p.Text()
}

// withoutPlaceholders drops each call that has no arguments if another, with the same
// id and name, has some. They are one call that a server announced twice.
func withoutPlaceholders(content []messages.Block) []messages.Block {
	type call struct{ id, name string }
	filled := map[call]bool{}
	for _, block := range content {
		if block.CallID != "" && block.Arguments != "{}" {
			filled[call{block.CallID, block.Name}] = true
		}
	}
	return slices.DeleteFunc(content, func(block messages.Block) bool {
		return block.Arguments == "{}" && filled[call{block.CallID, block.Name}]
	})
}
