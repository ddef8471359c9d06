package gate

import (
	"context"
	"fmt"
	"io"
)

// downloadBytes is what a download is expected to have in memory while it lasts.
const downloadBytes = 4 << 20

// Download answers with a file of unknown length. If that fails part way, the
// answer is broken off, so that no client takes what it has for the whole.
func (c *Call) Download(contentType, name string, write func(context.Context, io.Writer) error) error {
	ctx, cancel := c.Lasting()
	defer cancel()
	reading := c.gate.answers.Share(c.account.Tenant)
	if err := reading.Expect(ctx, downloadBytes); err != nil {
		return err
	}
	defer reading.Hold(0)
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
	c.BreakOff()
	return nil
}
