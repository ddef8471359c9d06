package main

import (
	"io"
	"os"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/term"

	"troupe/internal/config"
)

func newLog(settings *config.Config) zerolog.Logger {
	zerolog.TimeFieldFormat = "2006-01-02T15:04:05.000Z07:00"
	var out io.Writer = os.Stderr
	if terminal := isTerminal(os.Stderr); settings.LogFormat == "text" || settings.LogFormat == "auto" && terminal {
		out = zerolog.ConsoleWriter{Out: os.Stderr, NoColor: !terminal, TimeFormat: time.TimeOnly}
	}
	return zerolog.New(out).Level(settings.LogLevel).With().Timestamp().Logger()
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }
