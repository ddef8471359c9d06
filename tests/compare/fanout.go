package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"

	"troupe/internal/bench"
	"troupe/messages"
)

// spawnOrder ends the request of a parent that has yet to start its children.
var spawnOrder = regexp.MustCompile(`"start (\d+) children"}]}$`)

// spawning is a model that starts as many children as it is told to.
type spawning struct{ *bench.Model }

func (s spawning) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	order := spawnOrder.FindSubmatch(body[max(len(body)-64, 0):])
	if order == nil {
		r.Body = io.NopCloser(bytes.NewReader(body))
		s.Model.ServeHTTP(w, r)
		return
	}
	children, _ := strconv.Atoi(string(order[1]))
	arguments := fmt.Sprintf(`{"description":"a part","prompt":%q}`, bench.Prompt[0].Text)
	for i := range children {
		fmt.Fprintf(w, `data: {"choices":[{"delta":{"tool_calls":[{"index":%d,"id":"call_%[1]d","function":{"name":"subagent","arguments":%q}}]}}]}`+"\n\n", i, arguments)
	}
	fmt.Fprint(w, `data: {"choices":[{"delta":{},"finish_reason":"tool_calls"}]}`+"\n\ndata: [DONE]\n\n")
}

// fanOut returns when a new parent has answered the notice of its last child.
func (t *trial) fanOut(host *bench.Host, children int) {
	id := must(host.API.Create(t.ctx, messages.CreateRequest{})).ID
	stream := must(host.API.Subscribe(t.ctx, id, 0))
	defer stream.Close()
	order := messages.Part{Type: messages.BlockText, Text: fmt.Sprintf("start %d children", children)}
	must(host.API.Prompt(t.ctx, id, messages.PromptRequest{Content: []messages.Part{order}}))
	for event, err := range stream.All() {
		check(err)
		switch data := event.Data.(type) {
		case *messages.UserMessage:
			if data.Source == messages.FromNotice {
				children--
			}
		case *messages.TurnEnded:
			expect(data.Reason == messages.EndCompleted, "a parent's turn ended as %s", data.Reason)
			if children == 0 {
				return
			}
		}
	}
}

// fanout charges the children with all that the host does, the parent's turns included.
func fanout(t *trial) {
	model := instant()
	host := t.startTroupe(t.dir(), t.serve(spawning{model}))
	sizes, total := scale(t, []int{10, 100, 1000}, []int{3}), scale(t, 1000, 3)
	measures := []func() float64{t.measureFresh(host, scale(t, 256, 2), scale(t, 8, 1))}
	parentCalls := map[int][]float64{}
	for _, children := range sizes {
		measures = append(measures, func() float64 {
			model.TakeCalls()
			cpu := cpuOf(host.Process, func() {
				for range total / children {
					t.fanOut(host, children)
				}
			})
			parentCalls[children] = append(parentCalls[children], float64(model.TakeCalls().Count-total)/float64(total/children))
			return cpu / float64(total)
		})
	}
	t.profile(host, 10)
	cpu := t.interleave(5, measures...)
	for i, children := range sizes {
		t.ratio(fmt.Sprintf("each of %d children", children), "ms CPU", cpu[i+1], "a plain turn", cpu[0], 4)
		t.figure(fmt.Sprintf("the parent's model calls for %d notices", children), "calls", median(parentCalls[children]), noTarget)
	}
}
