package session

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"troupe/actors/session/internal/blocks"
	"troupe/actors/session/internal/transcript"
	"troupe/messages"
)

// audit reads the whole log, and holds it and the state to the rules of the inbox and of calls.
func (h *host) audit() {
	var (
		lists   = map[bool][]string{}
		gone    []string
		open    []string
		entries []uint64
		// followUp says that the turn has claimed its follow-up, or gone past its first step.
		followUp, inTurn bool
	)
	// leave takes a message off its list, and says which that was and whether it was the first.
	leave := func(id string) (steer, first bool) {
		steer = slices.Contains(lists[true], id)
		i := slices.Index(lists[steer], id)
		h.check(i >= 0, "a message leaves the inbox without being in it")
		lists[steer] = slices.Delete(lists[steer], i, i+1)
		return steer, i == 0
	}
	enter := func(id string, placement messages.Placement) {
		if steer := placement == messages.PlacedSteering; !slices.Contains(lists[steer], id) {
			lists[steer] = append(lists[steer], id)
		}
	}
	for _, event := range h.log {
		switch data := event.Data.(type) {
		case *messages.InboxAdded:
			h.check(!slices.Contains(gone, data.MessageID), "a message comes back to the inbox")
			enter(data.MessageID, data.Placement)
		case *messages.InboxEdited:
			if slices.Contains(lists[data.Placement != messages.PlacedSteering], data.MessageID) {
				leave(data.MessageID)
			}
			enter(data.MessageID, data.Placement)
		case *messages.InboxRemoved:
			leave(data.MessageID)
			gone = append(gone, data.MessageID)
		case *messages.UserMessage:
			steer, first := leave(data.MessageID)
			gone, entries = append(gone, data.MessageID), append(entries, event.Seq)
			if data.Source.Person() {
				h.check(inTurn && first, "a message is claimed out of order, or outside a turn")
				h.check(steer || !followUp && len(lists[true]) == 0, "a follow-up is claimed late, or before a steer")
				followUp = followUp || !steer
			}
		case *messages.TurnStarted:
			h.check(!inTurn, "a turn starts within another")
			inTurn, followUp = true, false
		case *messages.AssistantMessage:
			h.check(inTurn && len(open) == 0, "a reply comes outside a turn, or before a result")
			followUp = true
			for _, call := range callsOf(data.Content) {
				open = append(open, call.ID)
			}
		case *messages.ToolResult:
			h.check(slices.Contains(open, data.CallID), "a call gets a second result")
			open = slices.DeleteFunc(open, func(id string) bool { return id == data.CallID })
		case *messages.TurnEnded:
			h.check(inTurn && len(open) == 0, "a turn ends twice, or with a call open")
			inTurn = false
		case *messages.SessionRewound:
			h.check(!inTurn && slices.Contains(entries, data.Seq), "a rewind comes within a turn, or goes to a message that is gone")
			entries = slices.DeleteFunc(entries, func(seq uint64) bool { return seq >= data.Seq })
		case *messages.CompactionEnded:
			entries = slices.DeleteFunc(entries, func(seq uint64) bool { return seq <= data.Through && !slices.Contains(data.Keep, seq) })
		}
	}
	h.auditClaims()
	h.auditRuns()
	h.auditTimers()
	isItem := func(item messages.InboxItem, id string) bool { return item.MessageID == id }
	h.check(slices.EqualFunc(h.Inbox.Steers, lists[true], isItem) && slices.EqualFunc(h.Inbox.FollowUps, lists[false], isItem),
		"the inbox is not what was added and not taken, in order")
	h.check(slices.Equal(h.messageSeqs(), entries), "the transcript is not what was claimed and not compacted, in order")
	for i, message := range h.accepted {
		h.check(slices.Contains(gone, message.id) != (slices.Contains(lists[true], message.id) || slices.Contains(lists[false], message.id)),
			"an accepted message is not in exactly one place")
		h.check(i == 0 || h.accepted[i-1].ticket < message.ticket, "a submission overtakes an earlier one")
	}
}

// claimOf returns the seq of the event that claimed a message.
func (h *host) claimOf(id string) uint64 {
	return uint64(1 + slices.IndexFunc(h.log, func(event messages.Event) bool {
		claim, ok := event.Data.(*messages.UserMessage)
		return ok && claim.MessageID == id
	}))
}

func (h *host) messageSeqs() (seqs []uint64) {
	for _, entry := range h.Transcript.Entries {
		if !entry.IsReply() {
			seqs = append(seqs, entry.Seq)
		}
	}
	return seqs
}

// checkReplay holds the state to be the fold of the log, and to survive a snapshot.
func (h *host) checkReplay() {
	live := snapshot(h.t, &h.State)
	h.check(bytes.Equal(live, snapshot(h.t, new(replay(h.t, State{}, h.log)))), "the log replays to another state")
	h.check(bytes.Equal(live, snapshot(h.t, new(restore(h.t, live)))), "a snapshot restores to another state")
}

// checkRequest is the contract of [messages.ModelRequest].
func checkRequest(call CallModel) error {
	list := call.Request.Messages
	if len(list) == 0 || list[0].Role != messages.RoleUser || list[len(list)-1].Role == messages.RoleAssistant {
		return errors.New("it must begin with a user's message, and end with a user's or a tool's")
	}
	var (
		waiting []openCall
		images  []messages.Ref
		ids     = map[string]bool{}
	)
	for i, message := range list {
		switch answers := len(waiting) > 0; {
		case answers != (message.Role == messages.RoleTool), answers && message.CallID != waiting[0].ID:
			return fmt.Errorf("message %d: calls and results are not paired in order", i)
		case answers:
			waiting = waiting[1:]
		case message.Role == messages.RoleAssistant:
			if list[i-1].Role == messages.RoleAssistant || !transcript.SaysSomething(message.Content) {
				return fmt.Errorf("message %d: a reply follows a reply, or says nothing", i)
			}
			waiting = callsOf(message.Content)
		}
		if err := checkBlocks(message, call.Model.Origin, ids); err != nil {
			return fmt.Errorf("message %d: %w", i, err)
		}
		images = append(images, messages.ImagesOf(message.Content)...)
	}
	if len(waiting) > 0 {
		return errors.New("a call has no result")
	}
	return checkRequestImages(call, images)
}

// signature is the Replay of a block that origin made.
func signature(origin string) []byte { return fmt.Appendf(nil, `{"signature":%q}`, origin) }

func checkBlocks(message messages.ModelMessage, origin string, ids map[string]bool) error {
	if len(message.Content) == 0 {
		return errors.New("it has no content")
	}
	byModel := message.Role == messages.RoleAssistant
	for _, block := range message.Content {
		switch {
		case blocks.IsBlankText(block):
			return errors.New("it has blank text")
		case block.Type != messages.BlockText && (block.Type == messages.BlockImage) == byModel:
			return fmt.Errorf("a %s may not send a block of type %q", message.Role, block.Type)
		case block.Replay != nil && !bytes.Equal(block.Replay, signature(origin)),
			block.Type == messages.BlockReasoning && !strings.HasPrefix(block.Text, origin):
			return errors.New("it has what another origin made")
		case blocks.IsCall(block):
			arguments := jsontext.Value(block.Arguments)
			if ids[block.CallID] || !isName(block.CallID, 40) || !isName(block.Name, 64) || arguments.Kind() != '{' || !arguments.IsValid() {
				return fmt.Errorf("the call %+v is not valid", block)
			}
			ids[block.CallID] = true
		}
	}
	return nil
}

func isName(name string, limit int) bool {
	return name != "" && len(name) <= limit && strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-") == ""
}

func checkRequestImages(call CallModel, images []messages.Ref) error {
	size := 0
	for _, ref := range images {
		size += base64.StdEncoding.EncodedLen(ref.Bytes)
	}
	switch {
	case !slices.Equal(images, call.Images):
		return errors.New("the images to be read are not those of the request")
	case len(images) > call.Model.MaxImages || size > call.Model.MaxImageBytes || len(images) > 0 && call.Model.TextOnly():
		return fmt.Errorf("%d images of %d bytes are past the model's limits", len(images), size)
	}
	return nil
}
