package terminal

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/kballard/go-shellquote"

	"troupe/messages"
)

// Attachments names the files to send with a message.
type Attachments struct {
	// Images must be images. Files may be anything, and Charset is the encoding of text that is not UTF-8.
	Images, Files []string
	Charset       string
}

// addTo adds all of the files to attached, or none. It checks only what bounds its
// own memory: the host judges the bytes.
func (a Attachments) addTo(attached []messages.Part, limits messages.Limits) ([]messages.Part, error) {
	paths := slices.Concat(a.Images, a.Files)
	if len(paths) > 0 && limits.Images == nil {
		return attached, errors.New("this host stores no images or files")
	}
	all := slices.Clone(attached)
	for i, path := range paths {
		part := messages.Part{Type: messages.BlockImage, MediaType: mime.TypeByExtension(filepath.Ext(path)), Name: filepath.Base(path)}
		most, largest := limits.Images.MaxImages, limits.Images.MaxImageBytes
		if i >= len(a.Images) && !hasExtension(path, pictureExtensions) && limits.Files != nil {
			part.Type, most, largest = messages.BlockFile, limits.Files.MaxFiles, limits.Files.MaxFileBytes
		}
		if len(ofType(all, part.Type)) >= most {
			return attached, fmt.Errorf("a message can hold only %d %ss", most, part.Type)
		}
		data, err := readFile(path, largest)
		if err != nil {
			return attached, err
		}
		if part.Type == messages.BlockFile {
			part.MediaType = withCharset(part.MediaType, a.Charset, data)
		}
		part.Data = base64.StdEncoding.EncodeToString(data)
		all = append(all, part)
	}
	return all, nil
}

// withCharset replaces the charset that the system's table gives every kind of text.
func withCharset(mediaType, charset string, data []byte) string {
	mediaType, _, _ = strings.Cut(mediaType, ";")
	if charset == "" || isEvidentUTF8(data) {
		return mediaType
	}
	return mime.FormatMediaType(cmp.Or(mediaType, "application/octet-stream"), map[string]string{"charset": charset})
}

// isEvidentUTF8 is false for ASCII, since UTF-16 and ISO-2022 can look like that.
func isEvidentUTF8(data []byte) bool {
	return utf8.Valid(data) && utf8.RuneCount(data) < len(data) && !slices.Contains(data, 0)
}

// ofType returns the parts of one type as uploads. The result is never nil.
func ofType(parts []messages.Part, kind messages.BlockType) []messages.Upload {
	uploads := []messages.Upload{}
	for _, part := range parts {
		if part.Type == kind {
			uploads = append(uploads, messages.Upload{MediaType: part.MediaType, Data: part.Data, Name: part.Name})
		}
	}
	return uploads
}

func readFile(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := readAtMost(file, path, limit)
	if err == nil && len(data) == 0 {
		return nil, fmt.Errorf("%s is empty", path)
	}
	return data, err
}

func readAtMost(r io.Reader, name string, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if len(data) > limit {
		return nil, overLimit(name, limit)
	}
	return data, err
}

func overLimit(name string, limit int) error {
	return fmt.Errorf("%s is over the host's limit of %s", name, humanize.IBytes(uint64(limit)))
}

// splitPaths reads paths as people type them and as terminals paste them: bare,
// quoted, with backslashes before spaces, or as file URLs.
func splitPaths(text string) []string {
	text = strings.TrimSpace(text)
	if whole := expandPath(strings.Trim(text, `"`)); isFile(whole) {
		return []string{whole}
	}
	words, err := shellquote.Split(text)
	if err != nil {
		return []string{text}
	}
	for i, word := range words {
		words[i] = expandPath(word)
	}
	return words
}

func expandPath(word string) string {
	if address, err := url.Parse(word); err == nil && address.Scheme == "file" {
		return filepath.FromSlash(address.Path)
	}
	if rest, found := strings.CutPrefix(word, "~/"); found {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	return word
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

var (
	pictureExtensions = []string{".png", ".jpg", ".jpeg", ".webp", ".gif", ".heic", ".heif", ".avif", ".bmp", ".tif", ".tiff"}
	// droppedExtensions include types that a host refuses, so that a dropped file gets that refusal
	// instead of reaching the model as a path. The path of a text file may well be meant as a path.
	droppedExtensions = append([]string{".pdf", ".docx", ".xlsx", ".pptx", ".doc", ".xls", ".ppt"}, pictureExtensions...)
)

func hasExtension(path string, extensions []string) bool {
	return slices.Contains(extensions, strings.ToLower(filepath.Ext(path)))
}

// droppedPaths returns the files if text is what dragging pictures or documents onto a terminal
// types, and else nil.
func droppedPaths(text string) []string {
	const longest = 64 << 10
	if len(text) > longest {
		return nil
	}
	paths := splitPaths(text)
	for _, path := range paths {
		if !filepath.IsAbs(path) || !hasExtension(path, droppedExtensions) || !isFile(path) {
			return nil
		}
	}
	if len(paths) == 0 {
		return nil
	}
	return paths
}
