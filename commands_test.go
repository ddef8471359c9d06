package troupe_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/internal/testenv"
	"troupe/messages"
	"troupe/registry"
	"troupe/tests/mock"
	"troupe/tests/rig"
)

// commandForm is one way to write a command.
type commandForm struct {
	// given is run first, without images.
	given, line string
	// refused says that the form fails even without images.
	refused bool
	// carries says that the form hands its images to the model, followed by the text sends.
	carries bool
	sends   string
	// changed, unless nil, reports whether a success has done what it says.
	changed func(messages.Session) bool
}

const goalReference = "Reference images for the goal objective.\nThe objective is:\n\n"

func hasGoal(objective string) func(messages.Session) bool {
	return func(s messages.Session) bool { return s.Goal != nil && s.Goal.Objective == objective }
}

func inPhase(phase messages.Phase) func(messages.Session) bool {
	return func(s messages.Session) bool { return s.Goal.Phase == phase }
}

func planning(s messages.Session) bool { return s.Plan.Active }

var commandForms = []commandForm{
	{line: "/goal"},
	{line: "/goal build it", carries: true, sends: goalReference + "build it", changed: hasGoal("build it")},
	{line: "/goal pause the video", carries: true, sends: goalReference + "pause the video", changed: hasGoal("pause the video")},
	{given: "/goal old", line: "/goal another", refused: true},
	{given: "/goal old", line: "/goal edit new", carries: true, sends: goalReference + "new", changed: hasGoal("new")},
	{line: "/goal edit", refused: true},
	{line: "/goal edit it", carries: true, sends: goalReference + "edit it", changed: hasGoal("edit it")},
	{given: "/goal old", line: "/goal Edit the README", refused: true},
	{given: "/goal old", line: "/GOAL pause", changed: inPhase(messages.GoalPaused)},
	{given: "/goal old", line: "/goal resume", changed: inPhase(messages.GoalBlocked)},
	{given: "/goal old", line: "/goal clear", changed: func(s messages.Session) bool { return s.Goal == nil }},
	{line: "/plan", carries: true, changed: planning},
	{line: "/plan the roof", carries: true, sends: "the roof", changed: planning},
	{given: "/plan", line: "/plan off", changed: func(s messages.Session) bool { return !s.Plan.Active }},
	{line: "/model"},
	{line: "/model other", changed: func(s messages.Session) bool { return s.Model == "other" }},
	{line: "/model missing", refused: true},
	{line: "/compact"},
	{line: "/compact now", refused: true},
	{line: "/own-queue this", carries: true, sends: "this"},
	{line: "/own-steer this", carries: true, sends: "this"},
	{line: "/own-plain"},
	{line: "/own-forgetful"},
	{line: "/own-failing", refused: true},
	{line: "/unknown", refused: true},
}

// ownCommands are a program's. Each run of a handler adds to ran.
func ownCommands(ran *atomic.Int64) []registry.Command {
	own := func(name string, images bool, mode messages.Mode, err error) registry.Command {
		return registry.Command{
			CommandInfo: messages.CommandInfo{Name: name, Description: name, Input: &messages.CommandInput{Images: images}},
			Run: func(_ context.Context, call registry.CommandCall) (output registry.CommandOutput, _ error) {
				if ran.Add(1); mode != "" {
					output.Mode, output.Send = mode, slices.Concat(call.Images, []messages.Block{messages.Text(call.Args)})
				}
				return output, err
			},
		}
	}
	return []registry.Command{
		own("own-queue", true, messages.Queue, nil),
		own("own-steer", true, messages.Steer, nil),
		own("own-plain", false, "", nil),
		own("own-forgetful", true, "", nil),
		own("own-failing", true, messages.Queue, errors.New("not today")),
	}
}

// commandTable is a host on which cells run one after another, each in a session of its own.
type commandTable struct {
	rig.Rig
	server *mock.Server
	// blind is why the host refuses every image, if it does.
	blind messages.Reason
	// held has a value when the model has begun the call that it holds until release has one.
	held, release chan struct{}
	puts, ran     *atomic.Int64
}

func newCommandTable(t *testing.T, blind messages.Reason) commandTable {
	table := commandTable{
		blind: blind, held: make(chan struct{}, 1), release: make(chan struct{}, 1), puts: new(atomic.Int64), ran: new(atomic.Int64),
	}
	table.server = mock.New(t, mock.Options{TextOnly: blind == messages.ModelDoesNotSupportImages, Handler: func(call *mock.Call) {
		switch text := call.LastText(); {
		case text == "hold":
			table.held <- struct{}{}
			select {
			case <-table.release:
				call.Text("released")
			case <-call.Closed():
			}
		case strings.HasPrefix(text, "Work on this goal"):
			call.Tool("update_goal", `{"action":"blocked","blocked_reason":"enough"}`)
		default:
			call.Text("ok")
		}
	}})
	main := table.server.Model("main", mock.OpenAI)
	main.Images = new(blind != messages.ModelDoesNotSupportImages)
	table.Rig = *rig.New(t, nil, troupe.Options{
		Models:   []registry.Model{main, table.server.Model("other", mock.OpenAI)},
		Commands: ownCommands(table.ran), NoAttachments: blind == messages.AttachmentsDisabled,
	})
	table.Store.OnPut.Set(func(context.Context) error {
		table.puts.Add(1)
		return nil
	})
	return table
}

func TestCommandTakesItsWholeEnvelopeOrChangesNothing(t *testing.T) {
	t.Parallel()
	good := [][]byte{mock.PNG(3), mock.PNG(1), mock.PNG(2)}
	batches := map[string][][]byte{"no images": nil, "good": good, "bad": {good[0], good[1], good[2][:len(good[2])/2]}}
	for host, blind := range map[string]messages.Reason{
		"vision": "", "text only": messages.ModelDoesNotSupportImages, "no store": messages.AttachmentsDisabled,
	} {
		t.Run(host, func(t *testing.T) {
			t.Parallel()
			table := newCommandTable(t, blind)
			for i, form := range commandForms {
				if testenv.Race && i%3 != 1 {
					continue
				}
				for batch, images := range batches {
					for _, running := range []bool{false, true} {
						t.Run(fmt.Sprintf("%s,%s,running=%t", form.line[1:], batch, running), func(t *testing.T) {
							cell := table
							cell.T = t
							cell.check(form, images, batch == "bad", running)
						})
					}
				}
			}
		})
	}
}

func (c *commandTable) check(form commandForm, images [][]byte, bad, running bool) {
	c.prepare(form, running)
	before, puts, ran, requests := c.View(), c.puts.Load(), c.ran.Load(), c.server.Count()
	done, err := c.run(form.line, images)
	succeeds := !form.refused && (images == nil || form.carries && !bad && c.blind == "")
	require.Equal(c.T, succeeds, err == nil && done.Kind == messages.CommandSuccess, "%v %v", done, err)

	if !succeeds {
		c.checkUnchanged(before, done, err)
	}
	if reason := c.refusalBeforeHandler(form, bad); images != nil && reason != "" {
		require.Equal(c.T, puts, c.puts.Load(), "an object was stored")
		require.Equal(c.T, ran, c.ran.Load(), "the handler ran")
		require.True(c.T, err != nil || done.Reason == reason, "%v", done)
	}

	if running {
		c.release <- struct{}{}
	}
	after := c.rest()
	if succeeds && form.changed != nil {
		require.True(c.T, form.changed(after), "%+v", after)
	}
	// One more turn shows all that the session has come to hold.
	c.Wait(c.Send(rig.TextPart("and now?")))
	if !succeeds {
		images = nil
	}
	c.checkDelivered(c.server.Requests()[requests:], images, form.sends)
	if succeeds && images != nil {
		require.EqualValues(c.T, len(images), c.puts.Load()-puts)
	}
}

// prepare gives a new session some history, and the state that the form needs.
func (c *commandTable) prepare(form commandForm, running bool) {
	c.ID = c.NewSession()
	c.Wait(c.Send(rig.TextPart("some history")))
	if running {
		c.Send(rig.TextPart("hold"))
		<-c.held
	}
	if form.given != "" {
		done, err := c.run(form.given, nil)
		require.NoError(c.T, err)
		require.Equal(c.T, messages.CommandSuccess, done.Kind)
	}
	if !running {
		c.rest()
	}
}

func (c *commandTable) run(line string, images [][]byte) (messages.CommandDone, error) {
	request := messages.CommandRequest{Line: line}
	for _, image := range images {
		request.Images = append(request.Images, messages.Upload{MediaType: "image/png", Data: rig.ImagePart(image).Data})
	}
	return c.Command(c.Ctx, c.ID, request)
}

// rest waits until the session is idle.
func (c *commandTable) rest() messages.Session {
	view := c.View()
	if view.Status == messages.Idle {
		return view
	}
	for _, err := range c.Follow(c.Ctx, c.ID, view.Seq) {
		require.NoError(c.T, err)
		if view = c.View(); view.Status == messages.Idle {
			break
		}
	}
	return view
}

// refusalBeforeHandler is why the executor refuses images itself, or "" if it hands them on.
func (c *commandTable) refusalBeforeHandler(form commandForm, bad bool) messages.Reason {
	name, _, _ := registry.ParseCommand(form.line)
	switch {
	case !slices.ContainsFunc(c.Commands(), func(info messages.CommandInfo) bool { return info.Name == name && info.TakesImages() }):
		return messages.CommandTakesNoImages
	case c.blind != "":
		return c.blind
	case bad:
		return messages.InvalidImage
	default:
		return ""
	}
}

// checkUnchanged allows a refusal its two events, and an unknown name none.
func (c *commandTable) checkUnchanged(before messages.Session, done messages.CommandDone, err error) {
	after := c.View()
	if err != nil {
		require.Equal(c.T, messages.CommandUnknown, messages.CodeOf(err))
	} else {
		require.NotEmpty(c.T, done.Text)
		require.Contains(c.T, rig.Logged[*messages.CommandDone](&c.Rig, c.ID), &done)
		before.Seq, before.UpdatedAt = before.Seq+2, after.UpdatedAt
	}
	require.Equal(c.T, before, after)
}

// checkDelivered requires every request to hold all of the images or none, and the
// last to hold them once, in order, with the text right behind them.
func (c *commandTable) checkDelivered(requests []*mock.Request, images [][]byte, text string) {
	for i, request := range requests {
		var got [][]byte
		for _, image := range request.Images() {
			got = append(got, image.Data)
		}
		if got != nil || i == len(requests)-1 {
			require.Equal(c.T, images, got)
		}
	}
	for _, message := range requests[len(requests)-1].Messages {
		if len(message.Images()) > 0 {
			message.Parts = slices.DeleteFunc(slices.Clone(message.Parts), func(part mock.Part) bool { return strings.HasPrefix(part.Text, "[From the host") })
			require.Equal(c.T, text, message.Text())
			require.NotNil(c.T, message.Parts[len(images)-1].Image)
		}
	}
}
