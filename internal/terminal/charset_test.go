package terminal

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestACharsetIsOnlyForFilesThatAreNotUTF8(t *testing.T) {
	assert.Equal(t, "text/csv", withCharset("text/csv; charset=utf-8", "latin1", []byte("café")))
	for _, data := range []string{"caf\xe9", "a\x00b\x00", "\x1b$B$3\x1b(B"} {
		assert.Equal(t, "text/csv; charset=other", withCharset("text/csv", "other", []byte(data)), data)
	}
}
