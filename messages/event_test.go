package messages_test

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/messages"
)

var now = time.Date(2026, time.January, 2, 3, 4, 5, 6000, time.UTC)

// fill sets every stored field below v to something that is not its zero value.
func fill(v reflect.Value) {
	switch v.Addr().Interface().(type) {
	case *time.Time:
		v.Set(reflect.ValueOf(now))
		return
	case *json.RawMessage:
		v.SetBytes([]byte(`{"a":[1]}`))
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.Tag.Get("json") != "-" {
				fill(value)
			}
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.String:
		v.SetString("two\nlines, \"é\" <\x00>")
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Float64:
		v.SetFloat(0.25)
	case reflect.Uint64:
		v.SetUint(1<<63 + 1)
	default:
		v.SetInt(7)
	}
}

func roundTrip(t *testing.T, data messages.Payload) messages.Payload {
	event := messages.NewEvent(3, now, data)
	record, err := event.Record()
	require.NoError(t, err)
	assert.NotContains(t, string(record.JSON), "\n")

	stored, err := record.Event()
	require.NoError(t, err)
	var served messages.Event
	require.NoError(t, json.Unmarshal(record.JSON, &served))
	assert.Equal(t, stored, served, "a client reads what the store does")
	assert.Equal(t, messages.NewEvent(3, now, stored.Data), stored)
	return stored.Data
}

func TestAPieceOfAReplyIsEncodedAsAnyEvent(t *testing.T) {
	var full messages.AssistantDelta
	fill(reflect.ValueOf(&full).Elem())
	for _, delta := range []messages.AssistantDelta{{}, full, {Text: "half a rune \xe2\x82, \u2028 and \x7f"}, {Offset: 12, Reasoning: "\\"}} {
		for _, at := range []time.Time{now, now.Truncate(time.Second)} {
			want, err := messages.NewEvent(0, at, &delta).Record()
			require.NoError(t, err)
			assert.Equal(t, want, delta.Record(at))
		}
	}
}

func TestEveryPayloadSurvives(t *testing.T) {
	for name, goType := range messages.Payloads {
		t.Run(name, func(t *testing.T) {
			value := reflect.New(goType)
			data := value.Interface().(messages.Payload)
			assert.Equal(t, name, messages.TypeOf(data))
			assert.IsType(t, data, roundTrip(t, data))
			fill(value.Elem())
			assert.Equal(t, data, roundTrip(t, data))
		})
	}
}

func TestEmptyIsNotAbsent(t *testing.T) {
	for _, data := range []messages.Payload{
		&messages.SessionCreated{AllowedTools: &[]string{}},
		&messages.SessionUpdated{Title: new(""), FollowsParent: new(false), Tools: &[]messages.ToolSpec{}, AllowedTools: &[]string{}, Metadata: json.RawMessage("{}")},
		&messages.SessionUpdated{},
		&messages.QuestionAnswered{Approve: new(false)},
		&messages.GoalChanged{},
	} {
		assert.Equal(t, data, roundTrip(t, data))
	}
}

func TestAnyTextCanBeLogged(t *testing.T) {
	assert.Equal(t, &messages.CommandDone{Text: "a\ufffdb"}, roundTrip(t, &messages.CommandDone{Text: "a\xffb"}))
}

func TestUnknownAndDamagedEvents(t *testing.T) {
	const future = `{"seq":4,"type":"future/thing","data":{}}`
	var event messages.Event
	require.NoError(t, json.Unmarshal([]byte(future), &event))
	assert.Equal(t, messages.Event{Seq: 4, Type: "future/thing"}, event, "a client skips it")

	_, err := messages.Record{Seq: 4, Type: "future/thing", JSON: []byte(future)}.Event()
	assert.EqualError(t, err, `event 4 has the unknown type "future/thing"`)
	_, err = messages.Record{Seq: 4, Type: "turn/start", JSON: []byte(`{"seq":4,"data":{"turn"`)}.Event()
	assert.ErrorContains(t, err, "event 4 is damaged")
}
