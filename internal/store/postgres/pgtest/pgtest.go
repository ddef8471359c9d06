// Package pgtest runs a real PostgreSQL on loopback for tests. It uses the
// server's programs from PATH, or from where Debian puts them.
package pgtest

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"troupe/internal/testenv"
)

// Server is a PostgreSQL of a test's own.
type Server struct {
	t         testing.TB
	bin, dir  string
	port      int
	password  string
	account   account
	pid       int
	databases atomic.Int32
	// exited is closed when the running server has ended, and is nil while none runs.
	exited chan struct{}
}

// New makes and starts a server, which is removed when the test ends. Without
// PostgreSQL the test skips, or in CI fails.
func New(t testing.TB) *Server {
	t.Helper()
	s := &Server{t: t, bin: findPrograms(t), port: testenv.FreePort(t), password: rand.Text(), account: serverAccount(t)}
	// The folders above t.TempDir are closed to the account that the server may run as.
	dir, err := os.MkdirTemp("", "pgtest") //nolint:usetesting // See above.
	require.NoError(t, err)
	s.dir = dir
	t.Cleanup(func() {
		s.Crash()
		require.NoError(t, os.RemoveAll(dir))
	})
	passwordFile := filepath.Join(dir, "password")
	require.NoError(t, os.WriteFile(passwordFile, []byte(s.password), 0o600))
	require.NoError(t, s.account.own(dir))
	require.NoError(t, s.account.own(passwordFile))
	s.run("initdb", "--username=troupe", "--auth=password", "--pwfile="+passwordFile, "--encoding=UTF8", "--locale=C", "--no-sync")
	s.Start()
	return s
}

func findPrograms(t testing.TB) string {
	if path, err := exec.LookPath("initdb"); err == nil {
		path, err = filepath.EvalSymlinks(path)
		require.NoError(t, err)
		return filepath.Dir(path)
	}
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(found) == 0 {
		testenv.Missing(t, "this test needs PostgreSQL's initdb on PATH, or Debian's postgresql package")
	}
	return filepath.Dir(found[len(found)-1])
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, program), append([]string{"-D", filepath.Join(s.dir, "data")}, args...)...)
	cmd.Dir = s.dir
	s.account.apply(cmd)
	return cmd
}

func (s *Server) run(program string, args ...string) {
	output, err := s.command(program, args...).CombinedOutput()
	require.NoError(s.t, err, "%s: %s", program, output)
}

// Start starts a stopped server on the same port, and waits until it answers.
func (s *Server) Start() {
	log, err := os.OpenFile(filepath.Join(s.dir, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	require.NoError(s.t, err)
	defer log.Close()
	cmd := s.command("postgres", "-h", "127.0.0.1", "-p", strconv.Itoa(s.port), "-k", "", "-N", "200")
	cmd.Stderr = log
	require.NoError(s.t, cmd.Start())
	exited := make(chan struct{})
	s.exited, s.pid = exited, cmd.Process.Pid
	go func() {
		defer close(exited)
		_ = cmd.Wait() // An early exit is reported below, with the log.
	}()
	for deadline := time.After(time.Minute); s.exec("select") != nil; {
		select {
		case <-exited:
			s.exited = nil
			s.t.Fatalf("PostgreSQL ended at once:\n%s", s.Log())
		case <-deadline:
			s.t.Fatalf("PostgreSQL does not answer:\n%s", s.Log())
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// PID returns the id of the running server's first process, which is the parent of its others.
func (s *Server) PID() int { return s.pid }

// Stop shuts the server down as an operator would, cutting its clients off.
func (s *Server) Stop() { s.stop("fast") }

// Crash ends the server with no checkpoint, so that Start must recover.
func (s *Server) Crash() { s.stop("immediate") }

func (s *Server) stop(mode string) {
	if s.exited != nil {
		s.run("pg_ctl", "stop", "--no-wait", "--mode="+mode)
		<-s.exited
		s.exited = nil
	}
}

// Log returns what the server has logged.
func (s *Server) Log() string {
	text, err := os.ReadFile(filepath.Join(s.dir, "log"))
	require.NoError(s.t, err)
	return string(text)
}

// Database makes an empty database, and returns its URL.
func (s *Server) Database(t testing.TB) string {
	t.Helper()
	name := fmt.Sprint("test", s.databases.Add(1))
	require.NoError(t, s.exec("create database "+name))
	return s.url(name)
}

// Dump returns a script that makes a copy of the database at url, for [Execute].
func (s *Server) Dump(url string) []byte {
	script, err := exec.Command(filepath.Join(s.bin, "pg_dump"), "--inserts", "--no-owner", url).Output()
	require.NoError(s.t, err)
	// Only psql knows the lines that start with a backslash.
	return regexp.MustCompile(`(?m)^(\\|--).*\n`).ReplaceAll(script, nil)
}

// Execute runs a script in the database at url.
func Execute(t testing.TB, url, script string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), script)
	require.NoError(t, err)
}

func (s *Server) url(database string) string {
	return fmt.Sprintf("postgres://troupe:%s@127.0.0.1:%d/%s?sslmode=disable", s.password, s.port, database)
}

func (s *Server) exec(statement string) error {
	// Not the test's context, which has ended by the time its clean-up runs.
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, s.url("postgres"))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}
