package messages

import (
	"encoding/json"
	"strings"
)

// BlockType tells the kinds of [Block] and [Part] apart.
type BlockType string

// A [Part] is text, an image or a file; a model also writes the other two.
const (
	BlockText      BlockType = "text"
	BlockImage     BlockType = "image"
	BlockFile      BlockType = "file"
	BlockReasoning BlockType = "reasoning"
	BlockToolCall  BlockType = "tool-call"
)

// Dimensions is a size in pixels.
type Dimensions struct {
	Width  int `json:"width"`
	Height int `json:"height"`
}

// Ref is a reference to a stored image or file. AttachmentID is "sha256:" and the hex
// hash of the stored bytes.
type Ref struct {
	AttachmentID       string      `json:"attachmentId"`
	MediaType          string      `json:"mediaType"`
	Bytes              int         `json:"bytes"`
	Width              int         `json:"width,omitzero"`
	Height             int         `json:"height,omitzero"`
	Name               string      `json:"name,omitempty"`
	OriginalDimensions *Dimensions `json:"originalDimensions,omitempty"`
	// A file that is no image has no Width or Height. Characters is the length of
	// its text, and Pages their number if it has any.
	Characters int      `json:"characters,omitzero"`
	Pages      int      `json:"pages,omitzero"`
	Derived    *Derived `json:"derived,omitempty"`
}

// IsFile reports whether the attachment is a file that is no image.
func (r Ref) IsFile() bool { return r.Derived != nil }

// Derived stands for all that was made from a file when it was admitted, such as
// its text and pictures of its pages. That is stored for as long as the file is.
type Derived struct {
	// Index is the hash of the derived object that leads to the others.
	Index string `json:"index"`
	// Bytes is the size of them all.
	Bytes int `json:"bytes"`
}

// Block is a piece of a logged message.
type Block struct {
	Type BlockType `json:"type" enum:"text,image,file,reasoning,tool-call"`
	// Text belongs to text and reasoning blocks. In a file block it is what the model
	// is given of the file's text: all of it if that is short, or else its start.
	Text       string `json:"text,omitempty"`
	Attachment *Ref   `json:"attachment,omitempty"`
	// Pictures are those of the pages in a file block's Text that have no text of their own.
	// They are stored with the file.
	Pictures []Ref `json:"pictures,omitempty"`
	// CallID, Name and Arguments belong to a tool call. Arguments is the text
	// that the model wrote, which need not be JSON.
	CallID    string `json:"callId,omitempty"`
	Name      string `json:"name,omitempty"`
	Arguments string `json:"arguments,omitempty"`
	// Replay is what a provider wants back with this block, such as a
	// signature. Only the provider that wrote it reads it.
	Replay json.RawMessage `json:"replay,omitempty"`
}

// Text returns a text block.
func Text(text string) Block { return Block{Type: BlockText, Text: text} }

// Image returns an image block.
func Image(ref Ref) Block { return Block{Type: BlockImage, Attachment: &ref} }

// Attached returns the block that cites ref. For a file it has none of the text.
func Attached(ref Ref) Block {
	if ref.IsFile() {
		return Block{Type: BlockFile, Attachment: &ref}
	}
	return Image(ref)
}

// TextOf joins the text blocks of content with line breaks.
func TextOf(content []Block) string {
	var texts []string
	for _, block := range content {
		if block.Type == BlockText {
			texts = append(texts, block.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// Cites returns the stored object that the block refers to, or nil if there is
// none. An object that no block cites is collected, and is left out of exports.
func (b Block) Cites() *Ref {
	switch b.Type {
	case BlockImage, BlockFile:
		return b.Attachment
	case BlockText, BlockReasoning, BlockToolCall:
	}
	return nil
}

// Citations returns all that content cites, in order.
func Citations(content []Block) []Ref {
	var refs []Ref
	for _, block := range content {
		if ref := block.Cites(); ref != nil {
			refs = append(refs, *ref)
		}
	}
	return refs
}

// ImagesOf returns the images in content, in order. To learn which stored objects
// content needs, whatever their kind, use [Citations].
func ImagesOf(content []Block) []Ref {
	var refs []Ref
	for _, block := range content {
		if block.Type == BlockImage {
			refs = append(refs, *block.Attachment)
		}
	}
	return refs
}

// Blank reports whether text holds nothing but white space.
func Blank(text string) bool { return strings.TrimSpace(text) == "" }

// ToolSpec is a tool as a model sees it.
type ToolSpec struct {
	// Name matches [a-zA-Z0-9_-]{1,64}.
	Name        string `json:"name"`
	Description string `json:"description" required:"false"`
	// InputSchema is a JSON Schema of type "object".
	InputSchema json.RawMessage `json:"inputSchema" required:"false"`
	// ReadOnly says that the tool changes nothing. Its calls may overlap, and run unasked in plan mode.
	ReadOnly bool `json:"readOnly,omitzero"`
	// Ask makes each call wait for a person's approval.
	Ask bool `json:"ask,omitzero"`
	// UserRuns lets the session's end user answer the calls of a client's tool, and approve them.
	// It is for tools that run in the user's browser, whose results can't be trusted.
	UserRuns bool `json:"userRuns,omitzero"`
}
