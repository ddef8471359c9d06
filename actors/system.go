package actors

import (
	"log/slog"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"
)

// NewSystem returns an actor system that logs only warnings and errors. Below
// them, Proto.Actor logs dead letters with their whole payload, which may be a prompt.
func NewSystem(log zerolog.Logger) *actor.ActorSystem {
	quiet := log.Level(max(log.GetLevel(), zerolog.WarnLevel)).With().Str("from", "protoactor").Logger()
	logger := slog.New(zerolog.NewSlogHandler(quiet))
	return actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return logger }))
}
