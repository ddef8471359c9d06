package codec

import "github.com/klauspost/compress/s2"

const (
	// compressedMark begins a compressed value. What earlier formats stored never begins
	// with it: a pack begins with a seq, and a summary or a snapshot is JSON.
	compressedMark = 0
	// maxExpanded is above the largest value that a store takes, and bounds what damaged bytes can make a reader allocate.
	maxExpanded = 64 << 20
	// A larger value gains little from the dictionary, and S2 is several times as fast without one.
	maxWithDictionary = 4 << 10
)

// dictionary holds the text that most events and summaries share. Stored values point into it, so
// no byte of it may ever change. Text that it does not foresee only compresses less well.
var dictionary = s2.MakeDictManual([]byte(`{"seq":1,"time":"20Z","type":"tool/call","data":{"turn":1,"callId":"call_","name":"","arguments":"{\"`+
	`Z","type":"tool/result","data":{"turn":1,"callId":"call_"}],"isError":false}}`+
	`"},{"type":"tool-call","callId":"call_{"type":"reasoning","text":"","rpcId":"`+
	`Z","type":"inbox/added","data":{"messageId":"msg_","placement":"transcript","source":"user","content":[{"type":"text","text":""}],"acceptedAt":"20`+
	`Z","type":"turn/start","data":{"turn":1Z","type":"user/message","data":{"turn":1,"messageId":"msg_`+
	`Z","type":"assistant/message","data":{"turn":1,"step":1,"model":"","origin":"`+
	`"}],"usage":{"inputTokens":1,"outputTokens":1,"cachedTokens":0,"cacheWriteTokens":1,"costUsd":0.0`+
	`Z","type":"turn/end","data":{"turn":1,"run":1,"reason":"completed"}}`+
	`Z","type":"run/end","data":{"run":1,"reason":"completed","text":"`+
	`{"id":"ses_","title":"","model":"","status":"running","seq":1,"status":"idle","inbox":[],"inboxSize":0,"plan":{"active":false,"pending":false},"lastRun":{"run":1`+
	`},"questions":[],"usage":{"inputTokens":1},"children":0,"metadata":{},"createdAt":"20Z","updatedAt":"20Z","startedAt":"20`), 0)

// Compress returns a value in S2's block format, unless that saves nothing. The events of
// one commit repeat each other: a message is in both the event that accepts it and the
// one that claims it, and a reply in both its own and its run's end.
func Compress(value []byte) []byte {
	if len(value) == 0 {
		return value
	}
	encode := s2.Encode
	if len(value) <= maxWithDictionary {
		encode = dictionary.Encode
	}
	buffer := make([]byte, 1+s2.MaxEncodedLen(len(value)))
	buffer[0] = compressedMark
	size := 1 + len(encode(buffer[1:], value))
	if size >= len(value) && value[0] != compressedMark {
		return value
	}
	return buffer[:size]
}

// Expand is the reverse of [Compress].
func Expand(value []byte) ([]byte, error) {
	if len(value) == 0 || value[0] != compressedMark {
		return value, nil
	}
	if size, err := s2.DecodedLen(value[1:]); err != nil || size > maxExpanded {
		return nil, ErrDamaged
	}
	expanded, err := dictionary.Decode(nil, value[1:])
	if err != nil {
		return nil, ErrDamaged
	}
	return expanded, nil
}

// Compressed reads bytes that were written after [Compress].
func (r *Reader) Compressed() []byte { return r.expand(r.Bytes()) }

func (r *Reader) expand(value []byte) []byte {
	expanded, err := Expand(value)
	if err != nil {
		r.fail()
	}
	return expanded
}
