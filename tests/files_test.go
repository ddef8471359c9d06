package tests

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/attachment/filetest"
	"troupe/attachment/imagetest"
	"troupe/internal/testenv"
	"troupe/messages"
	"troupe/tests/harness"
	"troupe/tests/mock"
)

var attachmentID = regexp.MustCompile(`sha256:[0-9a-f]{64}`)

// read has the model call read_attachment, and returns the request that has the result.
func read(model *mock.Server, call *mock.Call, id, arguments string) *mock.Call {
	call.Tool("read_attachment", fmt.Sprintf(`{"id":%q%s}`, id, arguments))
	call.Finish()
	return model.Next()
}

func lastResult(call *mock.Call) string { return call.Results()[len(call.Results())-1].Text() }

func TestAFileReachesEveryKindOfModel(t *testing.T) {
	t.Parallel()
	model := mock.New(t, mock.Options{})
	h := harness.Start(t, `default_model = "chat"`, model.TOML("chat", mock.OpenAI), model.TOML("messages", mock.Anthropic),
		model.TOML("responses", mock.Responses), model.TOML("text", mock.OpenAI), "images = false")
	pdf := filetest.PDF(filetest.Text("The first page"), filetest.Scan)
	for _, name := range []string{"chat", "messages", "responses", "text"} {
		s := h.NewSession(messages.CreateRequest{Model: name})
		s.Send(messages.Queue, filetest.Part("a.pdf", pdf), filetest.Part("b.csv", []byte("x;1,5\n")), harness.Text("compare"))
		call := model.Next()
		assert.Regexp(t, `(?s)"a.pdf" \(2 pages, .*`+imageID(pdf)+`.*The first page.*"b.csv".*x;1,5.*compare$`, call.Last().Text())
		if name == "text" {
			assert.Contains(t, call.Last().Text(), "this model takes no images")
			_, err := h.Prompt(t.Context(), s.ID, messages.PromptRequest{Content: []messages.Part{filetest.Part("c", imagetest.SmallPNG(1))}})
			assert.Equal(t, messages.ModelDoesNotSupportImages, messages.ReasonOf(err))
		} else {
			require.Len(t, call.Images(), 1)
			assert.Equal(t, "[Image of page 2]", call.Images()[0].Label)
			picture := call.Images()[0].Data
			call = read(model, call, imageID(pdf), `,"page":2`)
			assert.Equal(t, [][]byte{picture, picture}, imageData(call.Images()))
			assert.Contains(t, call.Images()[1].Label, imageID(picture))
		}
		call.Reply("done")
		s.AwaitIdle()
	}
	report, err := h.Verify(t.Context())
	require.NoError(t, err)
	assert.Empty(t, report.Findings)
}

func TestAModelFindsOneThingInALargeFileWithSmallRequests(t *testing.T) {
	if testenv.Race {
		t.Skip("searching 30 MB under the race detector takes half a minute")
	}
	t.Parallel()
	var log, result strings.Builder
	for i := 0; log.Len() < 30e6; i++ {
		fmt.Fprintf(&log, "2026-03-01T10:00:00Z INFO request %d was served in good time by the usual worker\n", i)
	}
	for i := 0; result.Len() < 20e6; i++ {
		fmt.Fprintf(&result, `{"sku":"S%d","stock":%d},`, i, i*7)
	}
	pages := make([]string, 1000)
	for i := range pages {
		pages[i] = filetest.Text(fmt.Sprintf("Clause %d", i+1), strings.Repeat("The parties agree. ", 12), fmt.Sprintf("The fee is %d.", i*3))
	}
	table := serveTool(t, func(context.Context, string) []mcp.Content {
		return []mcp.Content{&mcp.TextContent{Text: result.String()}}
	})
	h, model := serve(t, mock.Options{}, table, `approve = "allow"`)

	h.NewSession().Send(messages.Queue, filetest.Part("app.log", []byte(log.String())))
	call := model.Next()
	call = read(model, call, attachmentID.FindString(call.LastText()), `,"pattern":"request 333333 "`)
	assert.Regexp(t, `^line 333334, offset \d+: .* request 333333 was served`, lastResult(call))
	call.Reply("found")

	h.NewSession().Send(messages.Queue, filetest.Part("contract.pdf", filetest.PDF(pages...)))
	call = model.Next()
	id := attachmentID.FindString(call.LastText())
	call = read(model, call, id, `,"pattern":"clause 871$"`)
	assert.Regexp(t, `^page 871, `, lastResult(call))
	call = read(model, call, id, `,"page":871`)
	assert.Contains(t, lastResult(call), "The fee is 2610.")
	call.Reply("found")

	h.NewSession().Queue("stock?")
	call = model.Next()
	runTool(call, "all")
	call.Finish()
	call = model.Next()
	call = read(model, call, attachmentID.FindString(lastResult(call)), `,"pattern":"S555555\""`)
	assert.Contains(t, lastResult(call), `{"sku":"S555555","stock":3888885}`)
	call.Reply("found")

	largest := 0
	for _, request := range model.Requests() {
		largest = max(largest, len(request.Body))
	}
	t.Logf("the largest request had %d bytes", largest)
	assert.Less(t, largest, 64<<10)
}

func TestAClientsLargeResultIsAFile(t *testing.T) {
	t.Parallel()
	h, model := serve(t, mock.Options{})
	s := h.NewSession(clientTool)
	s.Queue("go")
	call := model.Next()
	call.Tool("work", "{}")
	call.Finish()
	question := harness.Await[*messages.QuestionAsked](s)
	s.Answer(question.QuestionID, messages.AnswerRequest{Content: []messages.Part{harness.Text(strings.Repeat("filler\n", 1<<20) + "the end")}})
	call = model.Next()
	call = read(model, call, attachmentID.FindString(lastResult(call)), `,"pattern":"end"`)
	assert.Contains(t, lastResult(call), "line 1048577, offset 7340032: the end")
}

func TestAFileOutlivesCompactionAndGoesToAChild(t *testing.T) {
	t.Parallel()
	h, model := serve(t, mock.Options{})
	s, other := h.NewSession(), h.NewSession()
	notes := []byte("<script>" + strings.Repeat("filler\n", 2000) + "the code is 4711\n")
	s.Send(messages.Queue, messages.Upload{Name: "notes.html", MediaType: "text/html", Bytes: notes}.FilePart())
	model.Next().Reply("noted")
	s.AwaitIdle()
	done := make(chan messages.CommandDone)
	go func() { done <- s.Run("/compact") }()
	model.Next().Reply("The user sent something.")
	require.Equal(t, messages.CommandSuccess, (<-done).Kind)
	h.Crash()

	s.Queue("the code?")
	call := model.Next()
	require.NotContains(t, string(call.Body), "4711")
	id := attachmentID.FindString(call.Messages[0].Text())
	call = read(model, call, id, `,"pattern":"code"`)
	assert.Contains(t, lastResult(call), "the code is 4711")
	call.Tool("subagent", fmt.Sprintf(`{"description":"d","prompt":"check","run_in_background":false,"attachment_ids":[%q]}`, id))
	call.Finish()
	child := read(model, model.Next(), id, "")
	assert.Contains(t, lastResult(child), "the code is 4711")
	child.Reply("checked")
	model.Next().Reply("done")

	other.Queue("steal it")
	call = read(model, model.Next(), id, "")
	assert.Contains(t, lastResult(call), "has no attachment")
	call.Reply("no")

	request, err := http.NewRequest(http.MethodGet, h.URL+"/v1/sessions/"+s.ID+"/attachments/"+id, nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+harness.Token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Equal(t, notes, body)
	assert.Equal(t, "attachment; filename=notes.html", response.Header.Get("Content-Disposition"))
}

func TestACommandTakesFilesOnlyIfItSaysSo(t *testing.T) {
	t.Parallel()
	h, model := serve(t, mock.Options{})
	s := h.NewSession()
	run := func(line string) messages.CommandDone {
		done, err := h.Command(t.Context(), s.ID, messages.CommandRequest{Line: line, Files: []messages.Upload{{Name: "spec.md", Bytes: []byte("# The spec")}}})
		require.NoError(t, err)
		return done
	}
	for _, line := range []string{"/compact", "/plan off"} {
		assert.Equal(t, messages.CommandTakesNoFiles, run(line).Reason, line)
	}
	require.Equal(t, messages.CommandSuccess, run("/plan follow it").Kind)
	assert.Regexp(t, `(?s)# The spec.*follow it`, model.Next().Last().Text())
}

func TestPromptAttachesFiles(t *testing.T) {
	t.Parallel()
	h, _ := serve(t, mock.Options{Handler: func(call *mock.Call) { call.Text(call.Last().Text()) }})
	path := filepath.Join(t.TempDir(), "prices.csv")
	require.NoError(t, os.WriteFile(path, []byte("caf\xe9;3\n"), 0o600))
	output, err := h.CLI("prompt", "--server", h.URL, "--file", path).CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(output), "file 1 (prices.csv) is not UTF-8 text at line 1")
	output, err = h.CLI("prompt", "--server", h.URL, "--file", path, "--charset", "windows-1252").Output()
	require.NoError(t, err)
	assert.Contains(t, string(output), "café;3")

	chat := h.CLI("chat", "--server", h.URL, "--file", path, "--charset", "latin1")
	chat.Stdin = strings.NewReader("what is this?\n")
	output, err = chat.Output()
	require.NoError(t, err)
	assert.Contains(t, string(output), "café;3")
}

func TestHostileFilesAreRefusedWhileTurnsGoOn(t *testing.T) {
	t.Parallel()
	h, _ := serve(t, parrot, "[attachments]", "max_decode_seconds = 3")
	s, talk := h.NewSession(), h.NewSession()
	whole := filetest.PDF(filetest.Text("whole"))
	for _, c := range []struct {
		file   []byte
		reason messages.Reason
	}{
		{filetest.Bomb(), messages.FileTooLarge},
		{whole[:len(whole)/2], messages.InvalidFile},
		{filetest.SlowPDF(), messages.FileTooLarge},
	} {
		refused := make(chan error, 1)
		go func() {
			_, err := h.Prompt(t.Context(), s.ID, messages.PromptRequest{Content: []messages.Part{filetest.Part("bad", c.file)}})
			refused <- err
		}()
		assert.Equal(t, "re: hello", talk.Ask(harness.Text("hello")).Text)
		assert.Equal(t, c.reason, harness.Refused(t, <-refused, http.StatusUnprocessableEntity, messages.SessionAttachmentInvalid).Reason)
	}
	assert.Contains(t, s.Ask(filetest.Part("good.txt", []byte("whole"))).Text, "whole")
	assert.Len(t, harness.Logged[*messages.UserMessage](s), 1)
}

func TestAPhonesHEICArrivesUprightAndWithoutItsMetadata(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector's own memory takes the decoder past its limit")
	}
	t.Parallel()
	photo, err := os.ReadFile(testenv.Sample(t, "images/heic-iphone.heic"))
	require.NoError(t, err)
	h, model := serve(t, mock.Options{})
	h.NewSession().Send(messages.Queue, harness.Image(photo))
	image := model.Next().Images()[0]
	assert.Equal(t, []int{1549, 2000}, []int{image.Width, image.Height})
	assert.NotRegexp(t, "Exif|ICC_PROFILE|xmpmeta", string(image.Data))
	assert.Equal(t, "[Image "+imageID(image.Data)+"]", image.Label)
}

func TestAVIFIsAnImageLikeAnyOther(t *testing.T) {
	t.Parallel()
	testenv.NodeModule(t, "sharp")
	path := filepath.Join(t.TempDir(), "in.png")
	require.NoError(t, os.WriteFile(path, imagetest.PNG(imagetest.Page(120, 80)), 0o600))
	avif, err := exec.Command(testenv.Program(t, "node"), filepath.Join(testenv.NodeDir(), "sharp.mjs"), "convert", path, "avif", "{}").Output()
	require.NoError(t, err)
	h, model := serve(t, mock.Options{})
	s := h.NewSession()
	s.Send(messages.Queue, filetest.Part("a.avif", avif))
	image := model.Next().Images()[0]
	assert.Equal(t, []int{120, 80}, []int{image.Width, image.Height})
	_, err = h.Prompt(t.Context(), s.ID, messages.PromptRequest{Content: []messages.Part{harness.Image(avif[:len(avif)-10])}})
	assert.Equal(t, messages.InvalidImage, messages.ReasonOf(err))
}

var word = regexp.MustCompile(`\pL{4,}`)

// Shorter words than those compared are mostly symbols of formulas, which the two programs space differently.
func TestSamplePDFsHaveTheWordsOfPdftotext(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob(filepath.Join(testenv.Sample(t, "files"), "*.pdf"))
	require.NoError(t, err)
	pdftotext := testenv.Program(t, "pdftotext")
	h, model := serve(t, mock.Options{})
	goesOn := regexp.MustCompile(`at offset (\d+)\.\]$`)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		_, err = h.Prompt(t.Context(), h.NewSession().ID, messages.PromptRequest{Content: []messages.Part{filetest.Part(path, data)}})
		want, locked := exec.Command(pdftotext, path, "-").Output()
		if locked != nil {
			assert.Equal(t, messages.FileEncrypted, messages.ReasonOf(err))
			continue
		}
		require.NoError(t, err)
		call := model.Next()
		text := call.Last().Text()
		for next := goesOn.FindStringSubmatch(text); next != nil; next = goesOn.FindStringSubmatch(text) {
			call = read(model, call, imageID(data), `,"offset":`+next[1])
			text += lastResult(call)
		}
		call.Reply("read")
		words := word.FindAllString(string(want), -1)
		var missing []string
		for _, w := range words {
			if !strings.Contains(text, w) {
				missing = append(missing, w)
			}
		}
		t.Logf("%s: %d words, missing %q", filepath.Base(path), len(words), missing)
		assert.LessOrEqual(t, len(missing), len(words)/500, path)
	}
}
