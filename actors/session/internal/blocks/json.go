package blocks

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"troupe/messages"
)

// MaxNesting bounds JSON that is embedded in events and requests, far below the
// depth at which their encoders would refuse the whole.
const MaxNesting = 100

// Embeddable reports whether text is one valid JSON value within [MaxNesting].
func Embeddable(text []byte) bool {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text))
	for {
		if _, err := decoder.ReadToken(); err != nil || decoder.StackDepth() > MaxNesting {
			return false
		}
		if decoder.StackDepth() == 0 {
			_, err := decoder.ReadToken()
			return errors.Is(err, io.EOF)
		}
	}
}

// EncodesWithin reports whether content takes at most limit bytes as JSON.
func EncodesWithin(content []messages.Block, limit int) bool {
	const longestEscape, framing = len(`\u0000`), 128
	most := 0
	for i := range content {
		block := &content[i]
		most += framing + len(block.Replay) + longestEscape*(len(block.Text)+len(block.Name)+len(block.Arguments)+len(block.CallID))
	}
	if most <= limit {
		return true
	}
	encoded, err := messages.Marshal(content)
	return err == nil && len(encoded) <= limit
}

// Arguments returns a call's arguments as a JSON object. If the model wrote
// anything else, it returns an empty object and false. No text means no arguments.
func Arguments(text string) (string, bool) {
	raw := bytes.TrimSpace([]byte(text))
	if len(raw) > 0 && raw[0] == '{' && Embeddable(raw) {
		return string(raw), true
	}
	return "{}", len(raw) == 0
}
