package kv

import (
	"fmt"
	"strings"

	"github.com/rs/zerolog"
)

// logger passes on Badger's errors and warnings. The rest is of no use to an
// operator, and quotes keys, among them those that are being erased.
type logger struct{ log zerolog.Logger }

func (l logger) Errorf(format string, args ...any)   { emit(l.log.Error(), format, args) }
func (l logger) Warningf(format string, args ...any) { emit(l.log.Warn(), format, args) }
func (logger) Infof(string, ...any)                  {}
func (logger) Debugf(string, ...any)                 {}

func emit(event *zerolog.Event, format string, args []any) {
	event.Str("from", "badger").MsgFunc(func() string { return strings.TrimSpace(fmt.Sprintf(format, args...)) })
}
