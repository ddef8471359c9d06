package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"troupe/internal/config"
	"troupe/internal/terminal"
	"troupe/messages"
)

// clientCommands are the commands that talk to a running host.
type clientCommands struct {
	Prompt   promptCommand   `cmd:"" help:"Send one message or command, and stream the answer."`
	Chat     chatCommand     `cmd:"" help:"Talk to a session."`
	Sessions sessionsCommand `cmd:"" help:"List sessions."`
	Agents   agentsCommand   `cmd:"" help:"List agents, or print the definition of one."`
	Timers   timersCommand   `cmd:"" help:"Have messages sent later, once or on a schedule."`
	Usage    usageCommand    `cmd:"" help:"Report tokens and cost, as a table or CSV."`
	Users    usersCommand    `cmd:"" help:"Make tokens for end users, and delete users."`
	Events   eventsCommand   `cmd:"" help:"Print a session's log."`
}

type hostFlags struct {
	Data   string `help:"The data folder of a host on this machine (default: ${default})." type:"path" default:"${data}" env:"TROUPE_DATA" placeholder:"DIR"`
	Server string `help:"The URL of any host, whose token is in TROUPE_TOKEN." env:"TROUPE_SERVER" placeholder:"URL"`
}

func (f hostFlags) target() terminal.Target {
	return terminal.Target{Server: f.Server, Dir: f.Data, Token: os.Getenv(config.TokenEnv)}
}

// tenantFlags are for the commands that work on one tenant's sessions.
type tenantFlags struct {
	hostFlags
	Tenant string `help:"With the operator's token, act as this tenant." placeholder:"NAME"`
}

func (f tenantFlags) target() terminal.Target {
	target := f.hostFlags.target()
	target.Tenant = f.Tenant
	return target
}

type sessionFlags struct {
	Session string `short:"s" help:"Continue this session instead of starting one." placeholder:"ID"`
	Agent   string `short:"a" help:"The new session's agent; NAME@3 stays with version 3." placeholder:"NAME"`
	Model   string `short:"m" help:"The session's model, from now on." placeholder:"NAME"`
	User    string `short:"u" help:"The new session's end user." placeholder:"NAME"`
}

var stdio = terminal.Stdio{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}

// interrupts catches Ctrl-C, for a command that cancels a turn before it leaves.
func interrupts() <-chan os.Signal {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt)
	return signals
}

type attachFlags struct {
	File    []string `short:"f" sep:"none" help:"Attach a PDF, an Office file, a text file or an image; repeat for more." placeholder:"FILE"`
	Image   []string `short:"i" sep:"none" help:"Attach a file that must be an image." placeholder:"FILE"`
	Charset string   `help:"The encoding of attached text files that are not UTF-8, such as windows-1252." placeholder:"NAME"`
}

func (f *attachFlags) attachments() terminal.Attachments {
	return terminal.Attachments{Images: f.Image, Files: f.File, Charset: f.Charset}
}

type promptCommand struct {
	Text []string `arg:"" optional:"" help:"The message, or a command such as /goal. A - stands for standard input, which is also read if there is no text."`
	sessionFlags
	attachFlags
	Wait    string        `enum:"turn,run" default:"turn" help:"Wait for the end of the turn, or of the run, which includes all subagents (default: ${default})." placeholder:"turn|run"`
	Steer   bool          `help:"Have a running turn read the message at its next step."`
	Timeout time.Duration `help:"Stop waiting for the answer after this long, such as 90s. The session goes on." placeholder:"DURATION"`
	JSON    bool          `help:"Print one JSON object at the end instead of the streamed answer."`
	tenantFlags
}

func (promptCommand) Help() string {
	return "Exit status: 0 completed, 1 refused, 2 the turn failed, 3 a question waits, 4 a limit was met, 5 cancelled, 124 timed out, 130 Ctrl-C."
}

func (c *promptCommand) Run(ctx context.Context) error {
	options := terminal.PromptOptions{Session: c.Session, Agent: c.Agent, Model: c.Model, User: c.User, Words: c.Text, Attachments: c.attachments(), Steer: c.Steer, WholeRun: c.Wait == "run", JSON: c.JSON, Timeout: c.Timeout}
	return terminal.AsExit(terminal.Prompt(ctx, c.target(), options, stdio, interrupts()))
}

type chatCommand struct {
	sessionFlags
	attachFlags
	tenantFlags
}

func (c *chatCommand) Run(ctx context.Context) error {
	// Without a handler, these signals would leave the terminal in raw mode.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	return terminal.AsExit(terminal.Chat(ctx, c.target(), terminal.ChatOptions{Session: c.Session, Agent: c.Agent, Model: c.Model, User: c.User, Attachments: c.attachments()}, stdio, interrupts()))
}

type sessionsCommand struct {
	Tree  bool `help:"Show each session's subagents under it."`
	JSON  bool `help:"Print one JSON object to a line."`
	Limit int  `default:"50" help:"How many top-level sessions to list; 0 lists all (default: ${default})." placeholder:"N"`

	User    string                 `short:"u" help:"Only this end user's sessions." placeholder:"NAME"`
	Agent   string                 `short:"a" help:"Only sessions of this agent." placeholder:"NAME"`
	Status  messages.Status        `help:"Only sessions that are idle, running or waiting." placeholder:"STATUS"`
	LastRun messages.TurnEndReason `help:"Only sessions whose last run ended for this reason, such as error." placeholder:"REASON"`
	Search  string                 `short:"q" help:"Only sessions whose title has this text." placeholder:"TEXT"`
	Order   messages.ListOrder     `enum:"created,updated" default:"created" help:"The time to sort by (default: ${default})." placeholder:"created|updated"`
	tenantFlags
}

func (c *sessionsCommand) Run(ctx context.Context) error {
	filter := messages.ListRequest{User: c.User, Agent: c.Agent, Status: c.Status, LastRun: c.LastRun, Search: c.Search, Order: c.Order}
	return terminal.AsExit(terminal.Sessions(ctx, c.target(), terminal.SessionsOptions{Filter: filter, Limit: c.Limit, Tree: c.Tree, JSON: c.JSON}, stdio))
}

type agentsCommand struct {
	Agent string `arg:"" optional:"" help:"An agent to print as JSON: NAME, or NAME@3 for version 3."`
	JSON  bool   `help:"Print one JSON object to a line."`
	hostFlags
}

func (c *agentsCommand) Run(ctx context.Context) error {
	return terminal.AsExit(terminal.Agents(ctx, c.target(), terminal.AgentsOptions{Agent: c.Agent, JSON: c.JSON}, stdio))
}

type eventsCommand struct {
	Session string `arg:"" optional:"" help:"The session. Without one, --follow prints the status changes of all sessions."`
	Follow  bool   `short:"f" help:"Go on printing events as they happen."`
	After   uint64 `help:"Start after this event." placeholder:"SEQ"`
	JSON    bool   `help:"Print one JSON object to a line."`
	tenantFlags
}

func (c *eventsCommand) Run(ctx context.Context) error {
	options := terminal.EventsOptions{Session: c.Session, After: c.After, Follow: c.Follow, JSON: c.JSON}
	return terminal.AsExit(terminal.Events(ctx, c.target(), options, stdio))
}
