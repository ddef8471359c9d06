package terminal

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"troupe/client"
	"troupe/messages"
)

// SetTimer sets a timer whose content is the message in options, and prints its id.
// Without a session in options, it makes one.
func SetTimer(ctx context.Context, target Target, options PromptOptions, request messages.TimerRequest, stdio Stdio) error {
	c, err := connect(ctx, target, linkFor(target, stdio).screen)
	if err != nil {
		return err
	}
	d, err := readDraft(ctx, options, stdio.In, c.limits)
	if err != nil {
		return err
	}
	if err := c.open(ctx, options.Session, options.Agent, options.Model, options.User); err != nil {
		return err
	}
	request.RPCID, request.Content = rand.Text(), d.parts()
	timer, err := call(ctx, c.link, func(host *client.Client) (messages.Timer, error) { return host.SetTimer(ctx, c.id, request) })
	if err != nil {
		c.deleteIfUnused(ctx)
		return err
	}
	c.screen.note("session %s; the timer is next due at %s", c.id, timer.NextAt.Local().Format(time.RFC3339))
	_, err = fmt.Fprintln(stdio.Out, timer.TimerID)
	return err
}

// Timers lists a session's timers.
func Timers(ctx context.Context, target Target, id string, stdio Stdio) error {
	l := linkFor(target, stdio)
	view, err := l.session(ctx, id)
	if err != nil {
		return err
	}
	if len(view.Timers) == 0 {
		l.screen.note("This session has no timers.")
		return nil
	}
	table := tabwriter.NewWriter(stdio.Out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "TIMER\tNEXT\tSCHEDULE\tTEXT")
	for _, timer := range view.Timers {
		schedule := strings.Fields(cmp.Or(timer.Cron, "once") + " " + timer.Timezone)
		if timer.Fresh {
			schedule = append(schedule, "(fresh)")
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", timer.TimerID, timer.NextAt.Local().Format(time.RFC3339), strings.Join(schedule, " "), excerpt(timer.Label, excerptWidth))
	}
	return table.Flush()
}

// RemoveTimer removes a timer, whose id names its session.
func RemoveTimer(ctx context.Context, target Target, timerID string, stdio Stdio) error {
	id, _, ok := messages.ParseItemID(timerID, messages.TimerItem)
	if !ok {
		return fmt.Errorf("%.80q is not the id of a timer; troupe timers list shows them", timerID)
	}
	_, err := call(ctx, linkFor(target, stdio), func(host *client.Client) (any, error) { return nil, host.RemoveTimer(ctx, id, timerID) })
	return err
}
