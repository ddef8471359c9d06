package troupe_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe"
	"troupe/attachment"
	"troupe/attachment/imagetest"
	"troupe/messages"
	"troupe/registry"
)

// imageModel calls the tool that a user's text names, and passes on each image that ends a request.
type imageModel chan []byte

func (m imageModel) Stream(_ context.Context, request *messages.ModelRequest, _ func(messages.Delta)) (messages.ModelReply, error) {
	last, reply := request.Messages[len(request.Messages)-1], messages.Text("done")
	for _, ref := range messages.Citations(last.Content) {
		m <- request.Images[ref.AttachmentID]
	}
	if name := messages.TextOf(last.Content); name == "hostCamera" || name == "clientCamera" {
		reply = messages.Block{Type: messages.BlockToolCall, Name: name, Arguments: "{}"}
	}
	return messages.ModelReply{Content: []messages.Block{reply}}, nil
}

func openForImages(t *testing.T, options troupe.Options) (host *troupe.Host, id string, seen imageModel) {
	seen = make(imageModel, 8)
	options.Dir, options.Models = t.TempDir(), []registry.Model{{ModelInfo: messages.ModelInfo{Name: "m"}, Provider: seen}}
	host, err := troupe.Open(options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, host.Close(context.Background())) })
	created, err := host.Create(t.Context(), messages.CreateRequest{Tools: []messages.ToolSpec{{Name: "clientCamera"}}})
	require.NoError(t, err)
	return host, created.ID, seen
}

func TestImageBytesReachTheModelByEveryRoute(t *testing.T) {
	ctx, file := t.Context(), imagetest.SmallPNG(1)
	upload := messages.Upload{Bytes: file}
	content := []messages.Part{upload.Part()}
	camera := registry.Tool{
		ToolSpec: messages.ToolSpec{Name: "hostCamera"},
		Run: func(context.Context, registry.ToolCall) (registry.ToolOutput, error) {
			return registry.ToolOutput{Content: content}, nil
		},
	}
	for route, send := range map[string]func(host *troupe.Host, id string) (any, error){
		"prompt": func(host *troupe.Host, id string) (any, error) {
			return host.Prompt(ctx, id, messages.PromptRequest{Content: content})
		},
		"command": func(host *troupe.Host, id string) (any, error) {
			return host.Command(ctx, id, messages.CommandRequest{Line: "/plan look", Images: []messages.Upload{upload}})
		},
		"child": func(host *troupe.Host, id string) (any, error) {
			return host.StartSubagent(ctx, id, messages.SubagentRequest{Content: content})
		},
		"tool": func(host *troupe.Host, id string) (any, error) { return host.Ask(ctx, id, "hostCamera") },
		"answer": func(host *troupe.Host, id string) (any, error) {
			asked, err := host.Ask(ctx, id, "clientCamera")
			if err != nil {
				return nil, err
			}
			return host.Answer(ctx, id, asked.Questions[0].QuestionID, messages.AnswerRequest{Content: content})
		},
	} {
		t.Run(route, func(t *testing.T) {
			host, id, seen := openForImages(t, troupe.Options{Tools: []registry.Tool{camera}})
			_, err := send(host, id)
			require.NoError(t, err)
			require.Equal(t, file, <-seen)
		})
	}
}

func TestARepeatMustHaveTheSameImageInEitherForm(t *testing.T) {
	host, id, _ := openForImages(t, troupe.Options{})
	prompt := func(upload messages.Upload) (messages.Accepted, error) {
		upload.MediaType = ""
		return host.Prompt(t.Context(), id, messages.PromptRequest{RPCID: "x", Content: []messages.Part{upload.Part()}})
	}
	first, err := prompt(messages.Upload{Bytes: imagetest.SmallPNG(1)})
	require.NoError(t, err)
	again, err := prompt(imagetest.Upload("", imagetest.SmallPNG(1)))
	require.NoError(t, err)
	require.Equal(t, first, again)
	_, err = prompt(messages.Upload{Bytes: imagetest.SmallPNG(2)})
	require.Equal(t, messages.RequestConflict, messages.CodeOf(err))
}

func TestTheHostsAttachmentsAreThoseOfItsSessions(t *testing.T) {
	host, id, _ := openForImages(t, troupe.Options{})
	ctx, images, file := t.Context(), host.Attachments(), attachment.File{Data: imagetest.SmallPNG(1)}
	require.NoError(t, images.ValidateImage(ctx, file))
	require.True(t, attachment.IsAdmissionError(images.ValidateImage(ctx, attachment.File{Data: []byte("<svg/>")})))
	_, err := images.AdmitEncodedImages(ctx, []messages.Upload{{Data: "AAEC", Bytes: file.Data}})
	require.ErrorContains(t, err, "both Data and Bytes")

	saved, err := images.SaveImage(ctx, file)
	require.NoError(t, err)
	stored, err := images.ReadImage(ctx, saved[0])
	require.NoError(t, err)
	require.Equal(t, file.Data, stored)

	_, err = host.Prompt(ctx, id, messages.PromptRequest{Content: []messages.Part{{Type: messages.BlockImage, Bytes: file.Data}}})
	require.NoError(t, err)
	cited, err := host.Cited(ctx, id, saved[0].AttachmentID)
	require.NoError(t, err)
	require.Equal(t, saved[0], cited)
}

func TestAttachmentsOfAHostWithoutThemRefuseAloud(t *testing.T) {
	host, _, _ := openForImages(t, troupe.Options{NoAttachments: true})
	ctx, images, file := t.Context(), host.Attachments(), attachment.File{Data: imagetest.SmallPNG(1)}
	_, saving := images.SaveImage(ctx, file)
	_, reading := images.ReadImage(ctx, messages.Ref{})
	for _, err := range []error{images.ValidateImage(ctx, file), saving, reading} {
		require.Equal(t, messages.AttachmentsDisabled, messages.ReasonOf(err))
	}
}
