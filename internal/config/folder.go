package config

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/adrg/xdg"
	"github.com/gofrs/flock"
	"github.com/google/renameio/v2/maybe"
)

// A client finds a host by the address and the token in its data folder.
const (
	// AddressFile holds the URL of the host, while it runs.
	AddressFile = "address"
	// addressLock is locked while the host runs.
	addressLock = "address.lock"
	// TokenFile holds the operator's token, unless TokenEnv is set.
	TokenFile = "token"
	// TokenEnv names the environment variable for the token.
	TokenEnv = "TROUPE_TOKEN"
)

// DefaultDataDir is the data folder, unless a flag names another.
func DefaultDataDir() string { return filepath.Join(xdg.DataHome, "troupe") }

// OperatorToken returns the token in [TokenEnv] or, failing that, in the data
// folder, where it makes one if there is none.
func OperatorToken(dir string, getenv func(string) string) (string, error) {
	if text := getenv(TokenEnv); text != "" {
		return parseToken(TokenEnv, text)
	}
	path := filepath.Join(dir, TokenFile)
	token, err := readToken(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return token, err
	}
	token = rand.Text()
	if err := maybe.WriteFile(path, []byte(token+"\n"), 0o600); err != nil {
		return "", fmt.Errorf("keeping the operator's token: %w", err)
	}
	return token, nil
}

func readToken(path string) (string, error) {
	text, err := readText(path)
	if err != nil {
		return "", err
	}
	return parseToken(path, string(text))
}

// parseToken's errors name the source, and never quote the text.
func parseToken(source, text string) (string, error) {
	token := strings.TrimSpace(text)
	switch {
	case token == "":
		return "", fmt.Errorf("%s holds no token", source)
	case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return "", fmt.Errorf("%s must hold one token of ASCII letters, digits and punctuation, with no spaces", source)
	}
	return token, nil
}

// WriteAddress tells clients where the host listens. Call remove when it stops.
func WriteAddress(dir, url string) (remove func(), err error) {
	path := filepath.Join(dir, AddressFile)
	if err := maybe.WriteFile(path, []byte(url+"\n"), 0o600); err != nil {
		return nil, fmt.Errorf("writing the host's address: %w", err)
	}
	// The lock is shared, since nodes on PostgreSQL may have the same folder.
	lock := flock.New(filepath.Join(dir, addressLock))
	if err := lock.RLock(); err != nil {
		return nil, fmt.Errorf("locking the host's address: %w", err)
	}
	return func() {
		_ = os.Remove(path)
		_ = lock.Close()
	}, nil
}

// AddressIsCurrent reports whether the host that wrote the address still runs. A
// killed one leaves it behind, and its port may be another program's by now.
func AddressIsCurrent(dir string) bool {
	lock := flock.New(filepath.Join(dir, addressLock), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryLock()
	return !free && err == nil
}
