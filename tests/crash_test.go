package tests

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/attachment/imagetest"
	"troupe/internal/testenv"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

var kills = flag.Int("kills", 20, "how often the crash test kills the host")

// outage lets senders wait while the host is down.
type outage struct{ sync.RWMutex }

func (o *outage) crash(h *harness.Host) {
	h.Kill()
	o.Lock()
	defer o.Unlock()
	h.Start()
}

// persist repeats a request, which has an rpcId, until the host answers it.
func persist[T any](ctx context.Context, o *outage, request func() (T, error)) (T, error) {
	for {
		o.RLock()
		answer, err := request()
		o.RUnlock()
		if code := messages.CodeOf(err); err == nil || code != "" && code != messages.HostUnavailable || ctx.Err() != nil {
			return answer, err
		}
	}
}

// sentMessage is a message that the host acknowledged.
type sentMessage struct {
	messages.Accepted
	text  string
	image []byte
}

// conversations remembers the last request that the model got for each session.
// A message's text is "SESSION number".
type conversations struct {
	mu   sync.Mutex
	last map[string]*mock.Request
}

func (c *conversations) answer(call *mock.Call) {
	session, _, _ := strings.Cut(call.UserTexts()[0], " ")
	c.mu.Lock()
	if previous := c.last[session]; previous == nil || len(call.UserTexts()) >= len(previous.UserTexts()) {
		c.last[session] = call.Request
	}
	c.mu.Unlock()
	if call.N%5 == 0 && call.Last().Role == messages.RoleUser {
		call.Tool("get_goal", "{}")
		return
	}
	call.Text("o", "k")
}

func TestKillsUnderLoadLoseRepeatAndReorderNothing(t *testing.T) {
	const senders, perSession = 16, 25
	rounds := *kills
	if testenv.Race || harness.Clustered() {
		rounds = 3
	}
	model := &conversations{last: map[string]*mock.Request{}}
	h, _ := serve(t, mock.Options{Forget: true, Handler: model.answer})

	var (
		down    outage
		wg      sync.WaitGroup
		sent    sync.Map
		acks    = make(chan struct{})
		sending = make(chan struct{})
	)
	converse := func(random *rand.Rand, name string) bool {
		view, err := persist(t.Context(), &down, func() (messages.Session, error) {
			return h.Create(t.Context(), messages.CreateRequest{RPCID: name})
		})
		var acknowledged []sentMessage
		for i := 0; i < perSession && assert.NoError(t, err); i++ {
			message := sentMessage{text: fmt.Sprint(view.ID, " ", i)}
			request := messages.PromptRequest{
				RPCID: message.text, Mode: []messages.Mode{messages.Queue, messages.Steer}[random.IntN(2)],
				Content: []messages.Part{harness.Text(message.text)},
			}
			if random.IntN(8) == 0 {
				message.image = imagetest.SmallPNG(random.IntN(1000))
				request.Content = append(request.Content, harness.Image(message.image))
			}
			message.Accepted, err = persist(t.Context(), &down, func() (messages.Accepted, error) {
				return h.Prompt(t.Context(), view.ID, request)
			})
			acknowledged = append(acknowledged, message)
			sent.Store(view.ID, acknowledged)
			select {
			case acks <- struct{}{}:
			case <-sending:
				return false
			default:
			}
		}
		return assert.NoError(t, err)
	}
	for sender := range senders {
		wg.Go(func() {
			random := rand.New(rand.NewPCG(3, uint64(sender)))
			for n := 0; converse(random, fmt.Sprint(sender, "/", n)); {
				n++
			}
		})
	}

	random := rand.New(rand.NewPCG(4, 4))
	for round := range rounds {
		// Every few kills come at once, while the last one's work is being resumed.
		for range random.IntN(150) * min(round%5, 1) {
			<-acks
		}
		for range random.IntN(2000) {
			runtime.Gosched()
		}
		down.crash(h)
	}
	close(sending)
	wg.Wait()
	down.crash(h)

	total := 0
	sent.Range(func(id, acknowledged any) bool {
		total += len(acknowledged.([]sentMessage))
		checkConversation(t, h.Session(id.(string)), acknowledged.([]sentMessage), model)
		return true
	})
	t.Logf("%d acknowledged messages through %d kills", total, rounds+1)
}

// checkConversation only reads the log, which wakes no session.
func checkConversation(t *testing.T, s *harness.Session, sent []sentMessage, model *conversations) {
	claims := 0
	harness.Await(s, func(data messages.Payload) bool {
		if _, isClaim := data.(*messages.UserMessage); isClaim {
			claims++
		}
		_, isEnd := data.(*messages.TurnEnded)
		return isEnd && claims >= len(sent)
	})
	for _, end := range harness.Logged[*messages.TurnEnded](s) {
		require.Equal(t, messages.EndCompleted, end.Reason)
	}
	require.Len(t, harness.Logged[*messages.InboxAdded](s), len(sent))

	var (
		texts  []string
		images [][]byte
		lastIn = map[bool]int{true: -1, false: -1}
	)
	claimed := harness.Logged[*messages.UserMessage](s)
	require.Len(t, claimed, len(sent))
	for _, claim := range claimed {
		i := slices.IndexFunc(sent, func(m sentMessage) bool { return m.MessageID == claim.MessageID })
		steer := sent[i].Placement == messages.PlacedSteering
		require.Greater(t, i, lastIn[steer], "each list keeps its order, and has no message twice")
		lastIn[steer] = i
		if texts = append(texts, sent[i].text); sent[i].image != nil {
			images = append(images, sent[i].image)
		}
	}
	model.mu.Lock()
	defer model.mu.Unlock()
	require.Equal(t, texts, model.last[s.ID].UserTexts())
	require.Equal(t, images, imageData(model.last[s.ID].Images()))
}
