// Package panics describes a recovered panic without quoting a user's content.
package panics

import (
	"errors"
	"fmt"
	"runtime"
)

// Text describes a panic for the log. It quotes only the Go runtime's own
// messages, because any other value may hold a prompt.
func Text(value any) string {
	err, _ := value.(error)
	if fault, ok := errors.AsType[runtime.Error](err); ok {
		return fault.Error()
	}
	return fmt.Sprintf("a value of type %T", value)
}
