package main

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"troupe/messages"
)

func TestAShortSoakAccountsForEveryMessage(t *testing.T) {
	_, err := soak(t.Context(), options{Duration: 2 * time.Second, Sessions: 20, Rate: 40}, t.Output())
	require.NoError(t, err)
}

func TestALeakIsNotFlatButABurstIs(t *testing.T) {
	var leak, bursts []sample
	for i := range samplesPerRun {
		leak = append(leak, sample{100 + float64(i)})
		bursts = append(bursts, sample{100 + float64(i%2*i)})
	}
	require.ErrorContains(t, judge(leak, io.Discard), "live heap")
	require.NoError(t, judge(bursts, io.Discard))
}

func TestAnAuditFindsWhatIsLostOrRepeated(t *testing.T) {
	content := []messages.Block{messages.Text(notePrefix + "1")}
	notes := []*note{{text: content[0].Text, to: "a"}}
	added, claimed := messages.Event{Data: &messages.InboxAdded{Content: content}}, messages.Event{Data: &messages.UserMessage{Content: content}}
	require.NoError(t, checkNotes("a", []messages.Event{added, claimed}, notes))
	for _, log := range [][]messages.Event{{}, {added}, {added, claimed, claimed}, {added, claimed, added, claimed}} {
		require.Error(t, checkNotes("a", log, notes))
	}
	require.Error(t, checkClosed([]messages.Event{added}, nil))
}
