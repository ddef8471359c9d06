package terminal

import (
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

	"github.com/dustin/go-humanize"
	"github.com/kballard/go-shellquote"

	"troupe/messages"
)

// attach adds all of the files to images, or none. It checks only what bounds its
// own memory: the host judges the bytes.
func attach(images []messages.Upload, paths []string, limits *messages.ImageLimits) ([]messages.Upload, error) {
	switch {
	case len(paths) == 0:
		return images, nil
	case limits == nil:
		return images, errors.New("this host stores no images")
	case len(images)+len(paths) > limits.MaxImages:
		return images, fmt.Errorf("a message can hold %d images, not %d", limits.MaxImages, len(images)+len(paths))
	}
	added := make([]messages.Upload, len(paths))
	for i, path := range paths {
		data, err := readFile(path, limits.MaxImageBytes)
		if err != nil {
			return images, err
		}
		added[i] = messages.Upload{
			MediaType: mime.TypeByExtension(filepath.Ext(path)), Data: base64.StdEncoding.EncodeToString(data), Name: filepath.Base(path),
		}
	}
	return slices.Concat(images, added), nil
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

// pictureExtensions include types that a host refuses, so that a dropped photo
// gets that refusal instead of reaching the model as a path.
var pictureExtensions = []string{".png", ".jpg", ".jpeg", ".webp", ".gif", ".heic", ".heif", ".avif", ".bmp", ".tif", ".tiff"}

// droppedPaths returns the files if text is what dragging pictures onto a terminal
// types, and else nil.
func droppedPaths(text string) []string {
	const longest = 64 << 10
	if len(text) > longest {
		return nil
	}
	paths := splitPaths(text)
	for _, path := range paths {
		if !filepath.IsAbs(path) || !slices.Contains(pictureExtensions, strings.ToLower(filepath.Ext(path))) || !isFile(path) {
			return nil
		}
	}
	if len(paths) == 0 {
		return nil
	}
	return paths
}
