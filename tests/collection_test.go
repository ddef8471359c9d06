package tests

import (
	"fmt"
	"math/rand/v2"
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

const objects = "troupe_attachment_objects"

func TestImagesThatNothingCitesAreCollected(t *testing.T) {
	t.Parallel()
	after := "50ms"
	if harness.Clustered() {
		// One node can't see that another's upload is still on its way to a commit.
		after = "2s"
	}
	h, model := serve(t, mock.Options{}, "[attachments]", fmt.Sprintf("collect_after = %q", after))
	s := h.NewSession()
	s.Send(messages.Queue, harness.Image(imagetest.SmallPNG(1)))
	model.Next().Reply("ok")
	s.AwaitIdle()
	fork, err := h.Fork(t.Context(), s.ID, messages.ForkRequest{})
	require.NoError(t, err)
	s.Send(messages.Queue, harness.Image(imagetest.SmallPNG(2)))
	waiting := s.Send(messages.Queue, harness.Image(imagetest.SmallPNG(3)))
	require.Equal(t, 3.0, h.Metric(objects))

	require.NoError(t, h.Remove(t.Context(), s.ID, waiting.MessageID))
	h.AwaitMetric(objects, 2)
	// The handler refuses this form, after its image was committed.
	require.Equal(t, messages.CommandError, s.Run("/goal pause", harness.Upload(imagetest.SmallPNG(4))).Kind)
	h.AwaitMetric(objects, 2)
	require.NoError(t, h.Delete(t.Context(), s.ID))
	h.AwaitMetric(objects, 1)

	shared := harness.Logged[*messages.UserMessage](h.Session(fork.ID))[0].Content[0].Attachment
	data, err := h.Attachment(t.Context(), fork.ID, shared.AttachmentID)
	require.NoError(t, err)
	require.Equal(t, imagetest.SmallPNG(1), data)
	require.NoError(t, h.Delete(t.Context(), fork.ID))
	h.AwaitMetric(objects, 0)
}

// A few images are uploaded, forked and deleted over and over, so that each is
// for ever on the edge of being collected.
func TestCollectionNeverRemovesACitedImage(t *testing.T) {
	rounds, images, after := 8, 8, "1ms"
	if testenv.Race {
		rounds = 2
	}
	if harness.Clustered() {
		rounds, images, after = 2, 20, "200ms"
	}
	h, _ := serve(t, mock.Options{Forget: true, Handler: mock.Chunks(1)}, "[attachments]", fmt.Sprintf("collect_after = %q", after))
	var (
		down     outage
		wg       sync.WaitGroup
		progress = make(chan struct{})
		stop     = make(chan struct{})
		ctx      = t.Context()
	)
	cycle := func(name string, image []byte) error {
		source, err := persist(ctx, &down, func() (messages.Session, error) { return h.Create(ctx, messages.CreateRequest{RPCID: name}) })
		if err != nil {
			return err
		}
		if _, err = persist(ctx, &down, func() (messages.Answer, error) {
			return h.PromptAndWait(ctx, source.ID, messages.PromptRequest{RPCID: name, Content: []messages.Part{harness.Image(image)}})
		}); err != nil {
			return err
		}
		fork, err := persist(ctx, &down, func() (messages.Session, error) { return h.Fork(ctx, source.ID, messages.ForkRequest{RPCID: name}) })
		if err != nil {
			return err
		}
		for _, id := range []string{source.ID, fork.ID} {
			data, err := persist(ctx, &down, func() ([]byte, error) { return h.Attachment(ctx, id, imageID(image)) })
			if !assert.Equal(t, image, data) {
				return err
			}
			// A repeat of a delete that got through finds nothing.
			_, _ = persist(ctx, &down, func() (any, error) { return nil, h.Delete(ctx, id) })
		}
		return nil
	}
	for worker := range 6 {
		wg.Go(func() {
			random := rand.New(rand.NewPCG(5, uint64(worker)))
			for n := 0; ; n++ {
				assert.NoError(t, cycle(fmt.Sprint(worker, "/", n), imagetest.SmallPNG(random.IntN(images))))
				select {
				case progress <- struct{}{}:
				case <-stop:
					return
				}
			}
		})
	}
	collected := 0.0
	for range rounds {
		for range 30 {
			<-progress
		}
		collected += h.Metric("troupe_attachments_collected_total")
		down.crash(h)
	}
	close(stop)
	wg.Wait()
	h.AwaitMetric(objects, 0)
	require.Positive(t, collected, "collection never ran during the race")
	t.Logf("%v images were collected during the race", collected)
}
