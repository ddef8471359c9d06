package attachment

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"troupe/attachment/internal/decode"
	"troupe/messages"
)

const encodingCure = `save it as UTF-8, or give its encoding in its media type, as in "text/plain; charset=windows-1252"`

func hasUTF16Mark(data []byte) bool {
	return bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff"))
}

// readText decodes a text file by its byte-order mark, or else its charset, or else as UTF-8.
// It never guesses: a wrong guess would change the text and tell nobody.
func readText(data []byte, declared string) (*decode.Result, error) {
	mediaType, charset := parseMediaType(declared)
	from := encoding.Nop
	if charset != "" {
		named, err := htmlindex.Get(charset)
		if err != nil {
			return nil, decode.Refuse(messages.UnknownTextEncoding, "has the unknown charset %.40q; %s", charset, encodingCure)
		}
		from = named
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(from.NewDecoder()), data)
	if err != nil {
		return nil, err
	}
	// Decoders put U+FFFD in place of what they can't read. Only in UTF-8 can it be told from one that was there.
	replaced := !bytes.HasSuffix(data, text)
	if at := firstUnreadable(text, replaced); at >= 0 {
		return nil, decode.Refuse(messages.UnknownTextEncoding, "is not %s text at line %d; %s",
			encodingName(data, charset), 1+bytes.Count(text[:at], []byte("\n")), encodingCure)
	}
	if len(text) > MaxFileBytes {
		return nil, decode.Refuse(messages.FileTooLarge, "has over %s of text in UTF-8; send it in parts", size(MaxFileBytes))
	}
	if !strings.HasPrefix(mediaType, "text/") && mediaType != "application/json" || len(mediaType) > maxNameBytes {
		mediaType = textFormat.MediaType
	}
	return &decode.Result{MediaType: strings.Clone(mediaType), Text: text}, nil
}

// firstUnreadable returns where text has a zero byte, is not UTF-8 or, if replaced, has U+FFFD. It returns -1 for none.
func firstUnreadable(text []byte, replaced bool) int {
	if !replaced && utf8.Valid(text) {
		return bytes.IndexByte(text, 0)
	}
	return bytes.IndexAny(text, "\x00\ufffd")
}

func encodingName(data []byte, charset string) string {
	switch {
	case hasUTF16Mark(data):
		return "UTF-16"
	case charset != "":
		return charset
	default:
		return "UTF-8"
	}
}

// SpillText returns a tool's result with its text as a file, if there is more of it than a model
// is given at once. The file takes the place of the first text. Text that is too long for one file
// becomes several.
func (s *Service) SpillText(parts []messages.Part) []messages.Part {
	var texts []string
	total := 0
	isText := func(part messages.Part) bool { return part.Type == messages.BlockText && part.Check() == nil }
	for _, part := range parts {
		if isText(part) {
			texts, total = append(texts, part.Text), total+len(part.Text)
		}
	}
	if s == nil || total <= messages.WholeText {
		return parts
	}
	text := []byte(strings.ReplaceAll(strings.ToValidUTF8(strings.Join(texts, "\n"), "\ufffd"), "\x00", "\ufffd"))
	var spilled []messages.Part
	for _, part := range parts {
		if !isText(part) {
			spilled = append(spilled, part)
			continue
		}
		for len(text) > 0 {
			piece := prefix(text, max(s.policy.files.MaxFileBytes, utf8.UTFMax))
			spilled = append(spilled, messages.Upload{Name: "result.txt", MediaType: "text/plain; charset=utf-8", Bytes: piece}.FilePart())
			text = text[len(piece):]
		}
	}
	return spilled
}

// prefix returns at most n bytes of text. It ends with a line, if one ends near enough, or else with a character.
func prefix(text []byte, n int) []byte {
	if len(text) <= n {
		return text
	}
	if end := bytes.LastIndexAny(text[:n], "\r\n") + 1; end > n/4*3 {
		return text[:end]
	}
	return text[:characterStart(text, n)]
}

// characterStart returns the start of the character that has the byte at an index.
func characterStart(text []byte, at int) int {
	for at > 0 && at < len(text) && !utf8.RuneStart(text[at]) {
		at--
	}
	return at
}
