package kv

import (
	"fmt"
	"strings"

	"github.com/rs/zerolog"
)

// logger passes on Badger's log. Its news is of no use to an operator, and its
// debug lines come several to a commit and quote keys.
type logger struct{ log zerolog.Logger }

func (l logger) Errorf(format string, args ...any)   { emit(l.log.Error(), format, args) }
func (l logger) Warningf(format string, args ...any) { emit(l.log.Warn(), format, args) }
func (l logger) Infof(format string, args ...any)    { emit(l.log.Debug(), format, args) }
func (logger) Debugf(string, ...any)                 {}

func emit(event *zerolog.Event, format string, args []any) {
	event.Str("from", "badger").MsgFunc(func() string { return strings.TrimSpace(fmt.Sprintf(format, args...)) })
}
