package mock

import (
	"bytes"
	"encoding/json"
	"image"
	"image/png"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"troupe/messages"
)

// Request is a valid request, in the same form for every API.
type Request struct {
	API    API
	Model  string
	System string
	Tools  []Tool
	// Messages has one message for each tool result. User messages that follow each
	// other are one message here, with all their parts. Chat Completions has no
	// images in results: they are in the user message that follows, after a label.
	Messages []Message
	// MaxTokens is 0 if the request sets no limit.
	MaxTokens int
	Header    http.Header
	Body      []byte
	// Bill is set by a server that has [Options.Cache].
	Bill Bill

	// wantsUsage and wantsEncrypted are what a stream holds only if it is asked for.
	wantsUsage, wantsEncrypted bool
	// prefix is a digest of all that thinking would be bound to, and unbound says
	// that the request has thinking from another prefix.
	prefix  string
	unbound bool
	// prefixes are what the cache knows the request by.
	prefixes []prefix
}

// Tool is a tool that a request offers.
type Tool struct {
	Name, Description string
	Schema            json.RawMessage
}

// Message is a message of a request.
type Message struct {
	Role  messages.Role
	Parts []Part
	// Reasoning and Calls belong to an assistant's message.
	Reasoning string
	Calls     []ToolCall
	// CallID and IsError belong to a tool's result. Where an API has no flag for
	// errors, a leading "Error: " is read as one and taken off the text.
	CallID  string
	IsError bool
}

// Part is text or an image.
type Part struct {
	Text  string
	Image *Image
}

// Image is an image with its base64 decoded.
type Image struct {
	MediaType     string
	Data          []byte
	Width, Height int
	// Label is the line that names the image, which is taken out of the message's text.
	Label string
}

// ToolCall is a call in an assistant's message.
type ToolCall struct{ ID, Name, Arguments string }

// Texts returns the message's text parts.
func (m Message) Texts() []string {
	var texts []string
	for _, part := range m.Parts {
		if part.Image == nil {
			texts = append(texts, part.Text)
		}
	}
	return texts
}

// Text joins the message's text parts with line breaks.
func (m Message) Text() string { return strings.Join(m.Texts(), "\n") }

// Images returns the message's images.
func (m Message) Images() []Image {
	var images []Image
	for _, part := range m.Parts {
		if part.Image != nil {
			images = append(images, *part.Image)
		}
	}
	return images
}

// Last returns the last message, which is a user's or a tool's.
func (r *Request) Last() Message { return r.Messages[len(r.Messages)-1] }

// LastText returns the last text part of the last message, or "".
func (r *Request) LastText() string {
	if texts := r.Last().Texts(); len(texts) > 0 {
		return texts[len(texts)-1]
	}
	return ""
}

// Fresh returns the messages after the last assistant message.
func (r *Request) Fresh() []Message {
	start := len(r.Messages)
	for start > 0 && r.Messages[start-1].Role != messages.RoleAssistant {
		start--
	}
	return r.Messages[start:]
}

// UserTexts returns the text parts of all user messages, in order.
func (r *Request) UserTexts() []string {
	var texts []string
	for _, message := range r.Messages {
		if message.Role == messages.RoleUser {
			texts = append(texts, message.Texts()...)
		}
	}
	return texts
}

// Results returns all tool results, in order.
func (r *Request) Results() []Message {
	var results []Message
	for _, message := range r.Messages {
		if message.Role == messages.RoleTool {
			results = append(results, message)
		}
	}
	return results
}

// Images returns all images, in order.
func (r *Request) Images() []Image {
	var images []Image
	for _, message := range r.Messages {
		images = append(images, message.Images()...)
	}
	return images
}

// ToolNames returns the names of the tools on offer.
func (r *Request) ToolNames() []string {
	var names []string
	for _, tool := range r.Tools {
		names = append(names, tool.Name)
	}
	return names
}

// Tokens is the size of the input: a token for every 4 bytes of text and every
// 750 pixels. A reply reports it as usage.
func (r *Request) Tokens() int {
	size, pixels := len(r.System), 0
	for _, tool := range r.Tools {
		size += len(tool.Name) + len(tool.Description) + len(tool.Schema)
	}
	for _, message := range r.Messages {
		size += len(message.Reasoning)
		for _, part := range message.Parts {
			if size += len(part.Text); part.Image != nil {
				pixels += part.Image.Width * part.Image.Height
			}
		}
		for _, call := range message.Calls {
			size += len(call.Name) + len(call.Arguments)
		}
	}
	return size/4 + pixels/750 + 1
}

// add appends a message, or joins it to a last one of the same author.
func (r *Request) add(m Message) {
	defer func() { r.Messages[len(r.Messages)-1].takeLabels() }()
	if n := len(r.Messages); n > 0 && m.Role != messages.RoleTool && r.Messages[n-1].Role == m.Role {
		last := &r.Messages[n-1]
		last.Parts, last.Calls = append(last.Parts, m.Parts...), append(last.Calls, m.Calls...)
		last.Reasoning += m.Reasoning
		return
	}
	r.Messages = append(r.Messages, m)
}

func (m *Message) takeLabels() {
	for i := len(m.Parts) - 1; i > 0; i-- {
		image, before := m.Parts[i].Image, m.Parts[i-1].Text
		if image != nil && image.Label == "" && strings.HasPrefix(before, "[Image ") {
			image.Label, m.Parts = before, slices.Delete(m.Parts, i-1, i)
		}
	}
}

// result reads a tool's result in an API that has no flag for errors.
func result(callID string, parts []Part) Message {
	m := Message{Role: messages.RoleTool, CallID: callID, Parts: parts}
	switch {
	case len(parts) > 1 && parts[0].Text == "Error:":
		m.Parts, m.IsError = parts[1:], true
	case len(parts) > 0:
		parts[0].Text, m.IsError = strings.CutPrefix(parts[0].Text, "Error: ")
	}
	return m
}

// PNG returns a small, clean image that differs for each n.
func PNG(n int) []byte {
	picture := image.NewNRGBA(image.Rect(0, 0, 32, 1))
	for i := range picture.Pix {
		picture.Pix[i] = 0xff
	}
	for i, digit := range []byte(strconv.Itoa(n)) {
		picture.Pix[4*i] = digit
	}
	var data bytes.Buffer
	_ = png.Encode(&data, picture)
	return data.Bytes()
}
