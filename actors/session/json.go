package session

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// maxNesting bounds JSON that is embedded in events and requests, far below the
// depth at which their encoders would refuse the whole.
const maxNesting = 100

// nesting returns how deep one JSON value is nested, or more than maxNesting if
// text is not one valid value.
func nesting(text []byte) int {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text))
	for deepest := 0; deepest <= maxNesting; {
		if _, err := decoder.ReadToken(); err != nil {
			break
		}
		deepest = max(deepest, decoder.StackDepth())
		if decoder.StackDepth() == 0 {
			if _, err := decoder.ReadToken(); errors.Is(err, io.EOF) {
				return deepest
			}
			break
		}
	}
	return maxNesting + 1
}

// argumentsOf returns a call's arguments as a JSON object. If the model wrote
// anything else, it returns an empty object and false. No text means no arguments.
func argumentsOf(text string) (string, bool) {
	raw := bytes.TrimSpace([]byte(text))
	if len(raw) > 0 && raw[0] == '{' && nesting(raw) <= maxNesting {
		return string(raw), true
	}
	return "{}", len(raw) == 0
}
