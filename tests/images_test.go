package tests

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/attachment/imagetest"
	"troupe/client"
	"troupe/internal/testenv"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

func promptWith(h *harness.Host, id string, content ...messages.Part) error {
	_, err := h.Prompt(h.Context(), id, messages.PromptRequest{Content: content})
	return err
}

func refusedImage(t *testing.T, err error, reason messages.Reason) client.Problem {
	t.Helper()
	problem := harness.Refused(t, err, http.StatusUnprocessableEntity, messages.SessionAttachmentInvalid)
	require.Equal(t, reason, problem.Reason, problem.Detail)
	return problem
}

func TestSteeredAndQueuedImagesReachTheModelAndTheTranscript(t *testing.T) {
	t.Parallel()
	h, model := serve(t, mock.Options{})
	s, stranger := h.NewSession(), h.NewSession()
	images := [][]byte{imagetest.SmallPNG(1), imagetest.SmallJPEG(2), imagetest.SmallPNG(3)}
	s.Queue("start")
	call := model.Next()
	s.Send(messages.Steer, harness.Image(images[0]))
	s.Send(messages.Steer, harness.Image(images[1]), harness.Text("and this"))
	s.Send(messages.Queue, harness.Image(images[2]))

	waiting := s.View().Inbox[2].Content[0].Attachment.AttachmentID
	data, err := h.Attachment(t.Context(), s.ID, waiting)
	require.NoError(t, err)
	require.Equal(t, images[2], data)
	_, err = h.Attachment(t.Context(), stranger.ID, waiting)
	require.Equal(t, messages.AttachmentNotReferenced, harness.Refused(t, err, http.StatusNotFound, messages.AttachmentNotFound).Reason)

	call.Reply("ok")
	call = model.Next()
	require.Equal(t, images[:2], imageData(call.Images()))
	require.Equal(t, "image/jpeg", call.Images()[1].MediaType, "the bytes decide the type")
	call.Reply("ok")
	call = model.Next()
	require.Equal(t, images, imageData(call.Images()))
	call.Reply("ok")
	s.AwaitIdle()

	h.Crash()
	for i, message := range harness.Logged[*messages.UserMessage](s)[1:] {
		data, err := h.Attachment(t.Context(), s.ID, message.Content[0].Attachment.AttachmentID)
		require.NoError(t, err)
		require.Equal(t, images[i], data)
	}
}

func TestABadBatchIsRefusedWholeAndTheSessionGoesOn(t *testing.T) {
	t.Parallel()
	h, _ := serve(t, parrot)
	s := h.NewSession()
	good := imagetest.SmallPNG(1)
	spaced := harness.Image(good)
	spaced.Data = spaced.Data[:8] + "\n" + spaced.Data[8:]
	for reason, bad := range map[messages.Reason][]messages.Part{
		messages.InvalidImageBase64:   {harness.Image(nil), spaced},
		messages.InvalidImage:         {harness.Image(good[:len(good)/2])},
		messages.ImageTooManyPixels:   {harness.Image(imagetest.Claim900MP())},
		messages.UnsupportedImageType: {harness.Image([]byte(`<svg xmlns="http://www.w3.org/2000/svg"/>`)), harness.Image([]byte("%PDF-1.4"))},
	} {
		for _, part := range bad {
			problem := refusedImage(t, promptWith(h, s.ID, harness.Text("look"), harness.Image(good), part), reason)
			require.Equal(t, 1, *problem.Index)
		}
	}
	require.Len(t, s.Events(), 1)
	require.Zero(t, h.Metric("troupe_attachment_objects"))
	require.Equal(t, "re: fine", s.Ask(harness.Text("fine")).Text)
}

func TestATextOnlyModelRefusesNewImagesAndGetsNotesForOldOnes(t *testing.T) {
	t.Parallel()
	blind := mock.New(t, mock.Options{Handler: parrot.Handler, TextOnly: true})
	h, _ := serve(t, parrot, blind.TOML("blind", mock.OpenAI), "images = false")
	s := h.NewSession()
	s.Ask(harness.Image(imagetest.SmallPNG(1)))
	require.Equal(t, messages.CommandSuccess, s.Run("/model blind").Kind)

	refusedImage(t, promptWith(h, s.ID, harness.Text("and"), harness.Image(imagetest.SmallPNG(2))), messages.ModelDoesNotSupportImages)
	require.Equal(t, 1.0, h.Metric("troupe_attachment_objects"))
	require.Equal(t, "re: hello", s.Ask(harness.Text("hello")).Text)
	require.Contains(t, blind.Requests()[0].UserTexts()[0], "takes no images")
	require.Empty(t, blind.Refused())
}

func TestNoNumberOfImagesBreaksALaterRequest(t *testing.T) {
	t.Parallel()
	if testenv.Race {
		t.Skip("it moves hundreds of megabytes, and has no race of its own")
	}
	var last *mock.Request
	h, model := serve(t, mock.Options{MaxImages: 100, MaxBodyBytes: 21 << 20, Forget: true, Handler: func(call *mock.Call) {
		last = call.Request
		call.Text("ok")
	}})
	s := h.NewSession()
	send := func(count, together int, image func(int) []byte) {
		for i := 0; i < count; {
			var (
				parts []messages.Part
				data  [][]byte
			)
			for ; i < count && len(parts) < together; i++ {
				data = append(data, image(i))
				parts = append(parts, harness.Image(data[len(data)-1]))
			}
			require.Equal(t, messages.EndCompleted, s.Ask(parts...).Reason)
			require.Equal(t, data, imageData(last.Last().Images()), "the newest images are always sent")
		}
	}
	send(12, 2, imagetest.HeavyPNG)
	send(101, 20, imagetest.SmallPNG)

	require.Equal(t, messages.EndCompleted, s.Ask(harness.Text("still there?")).Reason)
	require.Empty(t, model.Refused())
	require.Empty(t, harness.Logged[*messages.StepRetried](s))
	omitted := 0
	for _, event := range harness.Logged[*messages.ImagesOmitted](s) {
		omitted += len(event.AttachmentIDs)
	}
	require.Equal(t, 113, omitted+len(last.Images()), "the user is told of each image that became a note")
}

func TestEveryKindOfPictureGoesInAtItsSize(t *testing.T) {
	t.Parallel()
	if testenv.Race {
		t.Skip("the attachment package has these files under the race detector")
	}
	dir := testenv.Sample(t, "images")
	sources, err := os.ReadFile(filepath.Join(dir, "SOURCES.md"))
	require.NoError(t, err)
	rows := regexp.MustCompile(`(?m)^\| (\S+\.\w+) \|.*\| (\d+) x (\d+) \|$`).FindAllStringSubmatch(string(sources), -1)
	require.Greater(t, len(rows), 40)
	h, _ := serve(t, mock.Options{Forget: true, Handler: mock.Chunks(1)})
	for _, row := range rows {
		file, err := os.ReadFile(filepath.Join(dir, row[1]))
		require.NoError(t, err)
		s, part := h.NewSession(), imagetest.Upload(row[1], file).Part()
		require.Equal(t, messages.EndCompleted, s.Ask(part).Reason, row[1])
		ref := harness.Logged[*messages.UserMessage](s)[0].Content[0].Attachment
		width, _ := strconv.ParseFloat(row[2], 64)
		height, _ := strconv.ParseFloat(row[3], 64)
		scale := min(2000/max(width, height), 1)
		require.InDelta(t, width*scale, ref.Width, 0.5, row[1])
		require.InDelta(t, height*scale, ref.Height, 0.5, row[1])
		stored, err := h.Attachment(t.Context(), s.ID, ref.AttachmentID)
		require.NoError(t, err)
		for _, marker := range []string{"Exif\x00\x00", "eXIf", "GPSLat", "ns.adobe.com"} {
			require.False(t, bytes.Contains(stored, []byte(marker)), "%s has %q", row[1], marker)
		}
	}
}
