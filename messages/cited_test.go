package messages

import (
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

// An attachment that no event cites is collected, so a new event with content can't be left to Cited's default.
func TestEveryEventWithContentIsCitedOrExcused(t *testing.T) {
	excused := map[string]string{
		"inbox/held":        "it is cited when it is added",
		"inbox/edited":      "an edit keeps the message's attachments",
		"user/message":      "it was cited when it was added",
		"assistant/message": "a reply holds no attachment",
	}
	for name, payload := range Payloads {
		hasContent := slices.ContainsFunc(reflect.VisibleFields(payload), func(field reflect.StructField) bool {
			return field.Type == reflect.TypeFor[[]Block]()
		})
		_, delta := Cited(reflect.New(payload).Interface().(Payload))
		assert.Equal(t, hasContent && excused[name] == "", delta != 0, "count %s in Cited, or say here why not", name)
	}
}
