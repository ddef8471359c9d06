// Package harm damages and searches the files of a folder that a test has made.
package harm

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// reserveFile is large and holds nothing, so it is left out everywhere.
const reserveFile = "reserve"

// each visits the files under dir, by their paths from there. It passes over those
// that a running store removes meanwhile.
func each(t testing.TB, dir string, visit func(name string, data []byte)) {
	t.Helper()
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && name != reserveFile {
			var data []byte
			if data, err = os.ReadFile(filepath.Join(dir, name)); err == nil {
				visit(name, data)
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}))
}

// Copy returns a copy of dir. That of an open store which is at rest is what a kill would leave.
func Copy(t testing.TB, dir string) string {
	t.Helper()
	into := t.TempDir()
	each(t, dir, func(name string, data []byte) {
		path := filepath.Join(into, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, data[:Used(data)], 0o600))
		require.NoError(t, os.Truncate(path, int64(len(data))))
	})
	return into
}

// Used returns the length of data without the zeros at its end.
func Used(data []byte) int {
	var zeros [4096]byte
	for bytes.HasSuffix(data, zeros[:]) {
		data = data[:len(data)-len(zeros)]
	}
	return len(bytes.TrimRight(data, "\x00"))
}

// Digest stands for the contents of a file.
type Digest struct {
	Size int
	Sum  [sha256.Size]byte
}

// Digests returns the digest of each file, by its path from dir.
func Digests(t testing.TB, dir string) map[string]Digest {
	t.Helper()
	digests := map[string]Digest{}
	each(t, dir, func(name string, data []byte) { digests[name] = Digest{len(data), sha256.Sum256(data[:Used(data)])} })
	return digests
}

// Holders returns the files under dir that contain any of the texts.
func Holders(t testing.TB, dir string, texts ...string) (paths []string) {
	t.Helper()
	each(t, dir, func(name string, data []byte) {
		for _, text := range texts {
			if bytes.Contains(data, []byte(text)) {
				paths = append(paths, filepath.Join(dir, name))
				return
			}
		}
	})
	return paths
}

// Find returns the only file that contains text, and where it last does.
func Find(t testing.TB, dir, text string) (path string, at int64) {
	t.Helper()
	paths := Holders(t, dir, text)
	require.Len(t, paths, 1, "the files that hold %q", text)
	data, err := os.ReadFile(paths[0])
	require.NoError(t, err)
	return paths[0], int64(bytes.LastIndex(data, []byte(text)))
}

// FlipText flips a bit of text where [Find] finds it, and returns the file.
func FlipText(t testing.TB, dir, text string) string {
	t.Helper()
	path, at := Find(t, dir, text)
	Flip(t, path, at, 3)
	return path
}

// Flip changes one bit in place.
func Flip(t testing.TB, path string, at int64, bit int) {
	t.Helper()
	edit(t, path, at, 1, func(data []byte) { data[0] ^= 1 << bit })
}

// Zero clears some bytes in place.
func Zero(t testing.TB, path string, at, size int64) {
	t.Helper()
	edit(t, path, at, size, func(data []byte) { clear(data) })
}

func edit(t testing.TB, path string, at, size int64, change func([]byte)) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	require.NoError(t, err)
	data := make([]byte, size)
	_, err = file.ReadAt(data, at)
	require.NoError(t, err)
	change(data)
	_, err = file.WriteAt(data, at)
	require.NoError(t, errors.Join(err, file.Close()))
}

// Size returns the size of a file.
func Size(t testing.TB, path string) int64 {
	t.Helper()
	info, err := os.Stat(path)
	require.NoError(t, err)
	return info.Size()
}
