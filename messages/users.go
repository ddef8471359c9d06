package messages

import "unicode/utf8"

const maxUser = 256

// CheckUser refuses a name that no end user can have.
func CheckUser(name string) *Error {
	switch {
	case name == "" || len(name) > maxUser:
		return Invalid("user has %d bytes; it must have 1 to %d", len(name), maxUser)
	case !utf8.ValidString(name):
		return Invalid("user must be text in UTF-8")
	default:
		return nil
	}
}
