package mock

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"image"
	_ "image/jpeg" // The other type that every service takes.
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"troupe/internal/provider/anthropic"
	"troupe/internal/provider/openai"
	"troupe/internal/provider/responses"
	"troupe/internal/provider/wire"
	"troupe/internal/toolschema"
	"troupe/messages"
)

// Parse reads a request's body, or says why a real service would refuse it.
func Parse(api API, body []byte) (*Request, error) { return Options{}.parse(api, nil, body) }

// Validate encodes a projection as a model named "mock" would send it, and parses
// that. Images must be real ones, such as [PNG]'s. Signatures are not verified.
func Validate(api API, request *messages.ModelRequest) (*Request, error) {
	options := wire.Options{Model: "mock"}
	formats := map[API]func() wire.Format{
		OpenAI:    func() wire.Format { return openai.New(options) },
		Anthropic: func() wire.Format { return anthropic.New(options) },
		Responses: func() wire.Format { return responses.New(options) },
	}
	request, _ = toolschema.AdaptRequest(request, toolschema.Rules{PlainNames: api == Anthropic})
	upload := wire.NewUpload(formats[api](), request)
	defer upload.Close()
	body, err := io.ReadAll(upload)
	if err != nil {
		return nil, err
	}
	return Parse(api, body)
}

// parse applies the rules. Without a header it skips those that need a server.
func (o Options) parse(api API, header http.Header, body []byte) (*Request, error) {
	r := &Request{API: api, Header: header, Body: body}
	if header != nil && !strings.HasPrefix(header.Get("Content-Type"), "application/json") {
		return nil, errors.New("the content type is not JSON")
	}
	parsers := map[API]func(*Request) error{OpenAI: o.parseChat, Anthropic: o.parseMessages, Responses: o.parseResponses}
	if err := parsers[api](r); err != nil {
		return nil, err
	}
	if err := errors.Join(o.checkTools(r), r.checkOrder(o.Dialect), r.checkContent()); err != nil {
		return nil, err
	}
	return r, nil
}

// decode refuses invalid UTF-8, repeated names and unknown members.
func decode(data []byte, v any) error {
	return json.Unmarshal(data, v, json.RejectUnknownMembers(true))
}

// envelope is the top level that all APIs share.
type envelope struct {
	Model  string                    `json:"model"`
	Stream bool                      `json:"stream"`
	Others map[string]jsontext.Value `json:",embed"`
}

func (o Options) checkEnvelope(r *Request, e envelope, optional string) error {
	r.Model = e.Model
	for name := range e.Others {
		if !slices.Contains(strings.Fields(optional), name) && !slices.Contains(o.ExtraFields, name) {
			return fmt.Errorf("unknown parameter %q", name)
		}
	}
	if e.Model == "" || !e.Stream {
		return errors.New("a request needs a model and stream: true")
	}
	return nil
}

// list is content that is a string or an array.
type list[T any] struct {
	text  *string
	items []T
}

func (l *list[T]) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '[' {
		return json.UnmarshalDecode(decoder, &l.text)
	}
	if err := json.UnmarshalDecode(decoder, &l.items); err != nil || len(l.items) > 0 {
		return err
	}
	return errors.New("an array of content is empty")
}

// parts reads content that holds only text and images.
func (l list[T]) parts(read func(T) (Part, error)) ([]Part, error) {
	if l.text != nil {
		return []Part{{Text: *l.text}}, nil
	}
	var parts []Part
	for _, item := range l.items {
		part, err := read(item)
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	return parts, nil
}

var (
	toolName   = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)
	callID     = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,40}$`)
	kimiCallID = regexp.MustCompile(`^functions\.[a-zA-Z0-9_-]+:\d+$`)
)

func (r *Request) checkOrder(dialect string) error {
	if len(r.Messages) == 0 || r.Messages[0].Role != messages.RoleUser || r.Last().Role == messages.RoleAssistant {
		return errors.New("messages must begin with a user's and end with a user's or a tool's")
	}
	var waiting []ToolCall
	seen := map[string]bool{}
	for i, message := range r.Messages {
		if message.Role == messages.RoleTool {
			if len(waiting) == 0 || waiting[0].ID != message.CallID {
				return fmt.Errorf("message %d: the result for %q does not follow its call, in order", i, message.CallID)
			}
			waiting = waiting[1:]
			continue
		}
		if len(waiting) > 0 {
			break
		}
		waiting = message.Calls
		for _, call := range waiting {
			arguments := jsontext.Value(call.Arguments)
			validID := callID.MatchString(call.ID) || dialect == "kimi" && kimiCallID.MatchString(call.ID)
			if !validID || seen[call.ID] || !toolName.MatchString(call.Name) || arguments.Kind() != '{' || !arguments.IsValid() {
				return fmt.Errorf("message %d: the call %+v needs a valid, unique id, a valid name and an object as arguments", i, call)
			}
			seen[call.ID] = true
		}
	}
	if len(waiting) > 0 {
		return fmt.Errorf("the call %s is not followed by its result", waiting[0].ID)
	}
	return nil
}

func (r *Request) checkContent() error {
	for i, message := range r.Messages {
		if len(message.Parts)+len(message.Calls) == 0 {
			return fmt.Errorf("message %d has no content", i)
		}
		for _, part := range message.Parts {
			switch {
			case part.Image == nil && messages.Blank(part.Text):
				return fmt.Errorf("message %d has blank text", i)
			case part.Image != nil && message.Role == messages.RoleAssistant:
				return fmt.Errorf("message %d is an assistant's and has an image", i)
			}
		}
	}
	images, side := r.Images(), 8000
	if len(images) > 20 {
		side = 2000
	}
	for i, image := range images {
		if max(image.Width, image.Height) > side {
			return fmt.Errorf("image %d is over %d pixels a side", i, side)
		}
	}
	if len(images) > 100 || len(r.Body) > 32_000_000 {
		return fmt.Errorf("the request has %d images and %d bytes; the limits are 100 and 32 MB", len(images), len(r.Body))
	}
	return nil
}

func dataURL(url string) (Part, error) {
	rest, isData := strings.CutPrefix(url, "data:")
	mediaType, data, isBase64 := strings.Cut(rest, ";base64,")
	if !isData || !isBase64 {
		return Part{}, errors.New("an image is not a base64 data URL")
	}
	return imagePart(mediaType, data)
}

func imagePart(mediaType, encoded string) (Part, error) {
	data, err := base64.StdEncoding.Strict().DecodeString(encoded)
	if err != nil || len(encoded) > 5<<20 {
		return Part{}, errors.New("an image is not base64 of at most 5 MiB")
	}
	config, format, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil || mediaType != "image/"+format || format != "png" && format != "jpeg" {
		return Part{}, fmt.Errorf("an image declared as %q is not that, or is neither PNG nor JPEG", mediaType)
	}
	return Part{Image: &Image{MediaType: mediaType, Data: data, Width: config.Width, Height: config.Height}}, nil
}

func digest(texts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(texts, "\x00")))
	return hex.EncodeToString(sum[:8])
}

// sign vouches for text as this model's own.
func (r *Request) sign(text string) string { return digest(r.API, r.Model, text) }

// verify checks a signature that a server may have given out.
func (r *Request) verify(signature, text string) error {
	if signature == "" || r.Header != nil && signature != r.sign(text) {
		return fmt.Errorf("the signature of %q is missing, or is not this model's for that text", text)
	}
	return nil
}
