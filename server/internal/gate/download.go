package gate

import (
	"context"
	"fmt"
	"io"
	"time"
)

// Download answers with a file of unknown length. If that fails part way, the
// answer is broken off, so that no client takes what it has for the whole.
func (c *Call) Download(contentType, name string, write func(context.Context, io.Writer) error) error {
	ctx, cancel := c.Lasting()
	defer cancel()
	c.Header().Set("Content-Type", contentType)
	c.Header().Set("Content-Disposition", fmt.Sprintf("attachment; filename=%q", name))
	c.Header().Set("X-Accel-Buffering", "no")
	err := write(ctx, c)
	if err == nil {
		return nil
	}
	if c.status == 0 {
		c.Header().Del("Content-Disposition")
		return err
	}
	c.gate.config.Log.Warn().Err(err).Str("request", c.id).Str("operation", c.operation).Msg("a download was broken off")
	_ = c.control.SetWriteDeadline(time.Unix(1, 0))
	return nil
}
