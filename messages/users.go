package messages

import (
	"time"
	"unicode/utf8"
)

const maxUser = 256

// CheckUser refuses a name that no end user can have.
func CheckUser(name string) *Error {
	switch {
	case name == "" || len(name) > maxUser:
		return Invalid("user has %d bytes; it must have 1 to %d", len(name), maxUser)
	case !utf8.ValidString(name):
		return Invalid("user must be text in UTF-8")
	case name == "/":
		// net/http takes it for the end of a path even when it is encoded, so such a user could not be deleted.
		return Invalid("user can't be a slash alone")
	default:
		return nil
	}
}

// TokenRequest asks for a token that an end user's browser can hold.
type TokenRequest struct {
	RPCID string `json:"rpcId,omitempty" doc:"Ignored."`
	User  string `json:"user"`
	// Agents name those of which the user may create sessions, and set them to work.
	Agents []string `json:"agents"`
	// TTLSeconds is how long the token works: an hour by default, and a day at most.
	TTLSeconds int `json:"ttlSeconds,omitzero"`
}

// Token is an end user's credential, a JWT.
type Token struct {
	Token     string    `json:"token"`
	ExpiresAt time.Time `json:"expiresAt"`
}
