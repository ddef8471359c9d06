package attachment

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/image/bmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"troupe/attachment/filetest"
	"troupe/attachment/imagetest"
	_ "troupe/attachment/office"
	_ "troupe/attachment/pdf"
	"troupe/messages"
)

func admitFile(t testing.TB, s *Service, mediaType string, data []byte) (messages.Block, error) {
	blocks, err := s.AdmitPromptContent(t.Context(), []messages.Part{messages.Upload{Name: "f", MediaType: mediaType, Bytes: data}.FilePart()})
	if err != nil {
		return messages.Block{}, err
	}
	return blocks[0], nil
}

func mustAdmit(t testing.TB, s *Service, data []byte) messages.Block {
	t.Helper()
	block, err := admitFile(t, s, "", data)
	require.NoError(t, err)
	return block
}

func query(t testing.TB, s *Service, file messages.Block, q messages.ReadQuery) string {
	t.Helper()
	content, err := s.Query(t.Context(), *file.Attachment, q)
	require.NoError(t, err)
	return messages.TextOf(content)
}

func TestTextIsReadByItsMarkOrCharsetAndNeverByAGuess(t *testing.T) {
	s, text := start(t, Config{}), "BMI;Größe\r\n1,5;€\r\n"
	in := func(e encoding.Encoding) []byte {
		data, err := e.NewEncoder().Bytes([]byte(text))
		require.NoError(t, err)
		return data
	}
	unmarked := in(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM))
	for mediaType, data := range map[string][]byte{
		"":                             []byte(text),
		"application/vnd.ms-excel":     in(unicode.UTF8BOM),
		"text/plain; charset=utf-8":    in(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
		"text/csv":                     in(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
		"text/csv; charset=US-ASCII":   []byte(text),
		"text/csv; charset=cp1252":     in(charmap.Windows1252),
		`text/csv; Charset="UTF-16LE"`: unmarked,
	} {
		file, err := admitFile(t, s, mediaType, data)
		require.NoError(t, err, mediaType)
		assert.Equal(t, text, file.Text, mediaType)
		assert.Equal(t, utf8.RuneCountInString(text), file.Attachment.Characters)
		original, err := s.ReadFile(t.Context(), *file.Attachment)
		require.NoError(t, err)
		assert.Equal(t, data, original)
	}
	for mediaType, data := range map[string][]byte{
		"":                          in(charmap.Windows1252),
		"text/csv; charset=utf-8":   in(charmap.Windows1252),
		"text/csv; charset=klingon": []byte(text),
		"text/csv":                  unmarked,
		"application/octet-stream":  unmarked,
		"text/plain":                []byte("\xff\xfe\x00\x00a\x00\x00\x00"),
	} {
		_, err := admitFile(t, s, mediaType, data)
		refusal := assertRefusal(t, err, messages.SessionAttachmentInvalid, messages.UnknownTextEncoding)
		assert.Contains(t, refusal.Message, "save it as UTF-8")
	}
}

func TestTextThatMentionsPDFsSignatureIsText(t *testing.T) {
	const text = "A file begins with\n%PDF-1.4\nand ends with\n%%EOF\n"
	assert.Equal(t, text, mustAdmit(t, start(t, Config{}), []byte(text)).Text)
}

func TestABadFileRefusesItsWholeMessage(t *testing.T) {
	stored := newObjects()
	s := start(t, Config{Objects: stored, FileLimits: messages.FileLimits{MaxFileBytes: 1 << 20}})
	pdf := filetest.PDF(filetest.Text("one"), filetest.Text("two"))
	for _, c := range []struct {
		data   []byte
		reason messages.Reason
		says   string
	}{
		{nil, messages.InvalidFile, "has no data"},
		{pdf[:len(pdf)-200], messages.InvalidFile, "cut short"},
		{filetest.Bomb(), messages.FileTooLarge, "unpacks to over 256 MiB"},
		{make([]byte, 1<<20+1), messages.FileTooLarge, "at most 1.0 MiB"},
		{filetest.Zip(map[string]string{"a": "b"}), messages.UnsupportedFileType, "is a ZIP archive"},
		{[]byte("\x1f\x8b\x08\x00\x00"), messages.UnsupportedFileType, "is GZ"},
		{[]byte(compoundSignature + "\x00W\x00o\x00r\x00k\x00b\x00o\x00o\x00k"), messages.UnsupportedFileType, "save it as XLSX"},
		{[]byte(compoundSignature + strings.Join(strings.Split("EncryptedPackage", ""), "\x00")), messages.FileEncrypted, "needs a password"},
	} {
		_, err := s.AdmitPromptContent(t.Context(), []messages.Part{filetest.Part("good", []byte("text")), filetest.Part("bad", c.data)})
		refusal := assertRefusal(t, err, messages.SessionAttachmentInvalid, c.reason)
		assert.Regexp(t, `^file 2 \(bad\) .*`+regexp.QuoteMeta(c.says), refusal.Message)
		assert.Equal(t, 1, *refusal.Index)
	}
	assert.Empty(t, stored.written())
}

func TestAnImageSentAsAFileIsAnImage(t *testing.T) {
	s := start(t, Config{})
	var bitmap bytes.Buffer
	require.NoError(t, bmp.Encode(&bitmap, image.NewGray(image.Rect(0, 0, 30, 20))))
	for _, data := range [][]byte{imagetest.SmallPNG(1), bitmap.Bytes()} {
		block := mustAdmit(t, s, data)
		assert.Equal(t, messages.BlockImage, block.Type)
		assert.Equal(t, "image/png", block.Attachment.MediaType)
	}
}

func TestAPDFHasTheTextOfEachPageAndAPictureOfEachWithout(t *testing.T) {
	s := start(t, Config{})
	file := mustAdmit(t, s, filetest.PDF(filetest.Text("A hyphen-", "ated word"), filetest.Scan, "", filetest.Text("Scanned by X")+" q 3 0 0 1.5 0 0 cm "+filetest.Scan+" Q"))
	assert.Equal(t, "[Page 1]\nA hyphenated word\n\n[Page 2]\n(This page is given as a picture.)\n\n[Page 3]\n(This page is blank.)\n\n"+
		"[Page 4]\nScanned by X\n(This page is given as a picture.)\n", file.Text)
	assert.Equal(t, 4, file.Attachment.Pages)
	require.Len(t, file.Pictures, 2)
	data, err := s.ReadImage(t.Context(), file.Pictures[0])
	require.NoError(t, err)
	grey := func(x, y int) uint8 { return color.GrayModel.Convert(pixelsOf(t, data).At(x, y)).(color.Gray).Y }
	assert.Equal(t, []uint8{0, 0xff}, []uint8{grey(300, 870), grey(1000, 870)})

	content, err := s.Query(t.Context(), *file.Attachment, messages.ReadQuery{Page: 2})
	require.NoError(t, err)
	require.Len(t, content, 2)
	copied, err := s.ReadImage(t.Context(), *content[1].Attachment)
	require.NoError(t, err)
	assert.Equal(t, data, copied)
	assert.Equal(t, messages.AttachmentID(data), content[1].Attachment.AttachmentID)

	assert.Equal(t, "page 4, line 11, offset 114: Scanned by X\n[These are all the matches in the file, but pages that are given as pictures can't be searched.]",
		query(t, s, file, messages.ReadQuery{Pattern: "scanned"}))
	_, err = s.Query(t.Context(), *file.Attachment, messages.ReadQuery{Page: 5})
	assert.ErrorContains(t, err, "pages 1 to 4")
}

func TestEveryReadOfAFileIsVerified(t *testing.T) {
	stored := newObjects()
	s := start(t, Config{Objects: stored})
	file := mustAdmit(t, s, []byte("\xef\xbb\xbfmarked"))
	ids := stored.written()
	require.Len(t, ids, 3)
	assert.Equal(t, file.Attachment.AttachmentID, ids[0], "the file comes before what is made from it")
	for _, id := range ids[1:] {
		stored.data[id] = bytes.ToUpper(stored.data[id])
		_, err := s.ReadText(t.Context(), *file.Attachment)
		assertRefusal(t, err, messages.HostInternal, messages.AttachmentCorrupt)
		mustAdmit(t, s, []byte("\xef\xbb\xbfmarked"))
		assert.Contains(t, query(t, s, file, messages.ReadQuery{Offset: 1}), "arked")
	}
}

var goesOn = regexp.MustCompile(`\n\[[^\n]*?(?:offset (\d+))?\.\]$`)

// readOn repeats a query at each offset that its answer names, and joins the answers.
func readOn(t testing.TB, s *Service, file messages.Block, q messages.ReadQuery, separator string) (all string) {
	for {
		answer := query(t, s, file, q)
		require.Less(t, len(answer), readBytes+200)
		footer := goesOn.FindStringSubmatch(answer)
		if footer == nil {
			return all
		}
		all += strings.TrimSuffix(answer, footer[0]) + separator
		if footer[1] == "" {
			return all
		}
		q.Offset, _ = strconv.Atoi(footer[1])
	}
}

func TestALargeFileCanBeReadAndSearchedToItsEnd(t *testing.T) {
	s := start(t, Config{})
	for _, ending := range []string{"\n", "\r\n", "\r", " "} {
		var text strings.Builder
		for i := range 5000 {
			fmt.Fprintf(&text, "größe №%d, 長さ;%s", i, ending)
		}
		file := mustAdmit(t, s, []byte(text.String()))
		require.LessOrEqual(t, len(file.Text), startBytes)
		assert.Equal(t, text.String(), file.Text+readOn(t, s, file, messages.ReadQuery{Offset: utf8.RuneCountInString(file.Text)}, ""))

		matches := readOn(t, s, file, messages.ReadQuery{Pattern: `GRÖßE №\d*7,`}, "\n")
		for i := 7; i < 5000; i += 10 {
			require.Contains(t, matches, fmt.Sprintf("größe №%d,", i), "%q", ending)
		}
		if ending != " " {
			assert.Regexp(t, `line 4998, offset \d+: größe №4997, 長さ;\n`, matches)
		}
	}
}

func TestALargeResultBecomesFilesThatHoldAllOfIt(t *testing.T) {
	s := start(t, Config{FileLimits: messages.FileLimits{MaxFileBytes: 40 << 10}})
	small := []messages.Part{{Type: messages.BlockText, Text: strings.Repeat("x", messages.WholeText)}}
	assert.Equal(t, small, s.SpillText(small))

	text := "%PDF-1.4 \x00\xff" + strings.Repeat("é", 30<<10)
	blocks, err := s.AdmitPromptContent(t.Context(), s.SpillText([]messages.Part{
		{Type: messages.BlockText, Text: text}, imagetest.Upload("", imagetest.SmallPNG(1)).Part(), {Type: messages.BlockText, Text: "end"},
	}))
	require.NoError(t, err)
	require.Len(t, blocks, 3)
	var all []byte
	for _, block := range blocks[:2] {
		piece, err := s.ReadText(t.Context(), *block.Attachment)
		require.NoError(t, err)
		all = append(all, piece...)
	}
	assert.Equal(t, strings.Replace(text, "\x00\xff", "\ufffd\ufffd", 1)+"\nend", string(all))
}

// FuzzText takes any bytes through sniffing, decoding, reading and searching.
func FuzzText(f *testing.F) {
	f.Add([]byte("a,b\r\n1,é\r"), "text/csv", "é$", 2)
	f.Add([]byte("\xff\xfea\x00"), "text/plain; charset=latin1", "", 1)
	f.Add([]byte(strings.Repeat("long line ", 100)), "", `\b`, 0)
	f.Fuzz(func(t *testing.T, data []byte, mediaType, pattern string, offset int) {
		if sniff(data, true, mediaType) != textFormat {
			return
		}
		document, err := readText(data, mediaType)
		if err != nil {
			return
		}
		require.NoError(t, checkDocument(document))
		r, err := newReading(new(index), document.Text, messages.ReadQuery{Pattern: pattern, Offset: offset})
		if err != nil {
			return
		}
		read, _ := r.read()
		found, _ := r.search(t.Context())
		require.True(t, utf8.ValidString(read+found))
	})
}
