package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"troupe/internal/bench"
	"troupe/internal/store/postgres/pgtest"
	"troupe/internal/testenv"
)

// The names of the peers, in rows and in the plot.
const (
	relay   = "relay"
	dbos    = "DBOS"
	restate = "Restate"
)

// peersDir is a module of its own, so that Troupe's does not depend on the engines.
func peersDir() string { return filepath.Join(testenv.Root(), "tests", "compare", "peers") }

// peer is a host whose CPU includes that of the server which it stores its work in.
type peer struct {
	*bench.Host
	name string
	// server is the id of that server's first process, or 0.
	server int
}

func (p peer) Usage() (bench.Usage, error) {
	usage, err := p.Host.Usage()
	if err != nil || p.server == 0 {
		return usage, err
	}
	cpu, err := cpuOfFamily(p.server)
	usage.CPU += cpu
	return usage, err
}

// cpuOfFamily sums the CPU of a process and of its children, those that have ended included.
func cpuOfFamily(parent int) (cpu time.Duration, _ error) {
	const tick = 10 * time.Millisecond
	processes, err := procfs.AllProcs()
	for _, process := range processes {
		// Any process may have ended by now.
		stat, err := process.Stat()
		if err == nil && (stat.PID == parent || stat.PPID == parent) {
			cpu += tick * time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime)
		}
	}
	return cpu, err
}

// startPeer runs one of the programs in peers, and builds it first if no scenario has.
func (t *trial) startPeer(program string, flags ...string) *bench.Host {
	path := filepath.Join(t.root, program)
	if _, err := os.Stat(path); err != nil {
		check(goBuild(t.ctx, peersDir(), path, "./"+program))
	}
	process := must(bench.Start(t.ctx, exec.Command(path, flags...)))
	t.cleanup(process.Stop)
	return bench.NewHost(process, "none")
}

func (t *trial) startRelay(modelURL string, flags ...string) *bench.Host {
	return t.startPeer("relay", append(flags, "-model", modelURL, "-log", filepath.Join(t.dir(), "log"))...)
}

// startPeers returns the relay and then, unless the run is a quick one, the engines.
func (t *trial) startPeers(modelURL string, flags ...string) []peer {
	peers := []peer{{Host: t.startRelay(modelURL, flags...), name: relay}}
	if t.Quick {
		return peers
	}
	if !isolated() {
		fmt.Fprintf(os.Stderr, "%s leaves out DBOS and Restate: start it with tests/compare/run, on Linux\n", t.name)
		return peers
	}
	flags = append(flags, "-model", modelURL)
	return append(peers, t.startDBOS(flags), t.startRestate(flags))
}

// isolated reports whether loopback is all that can be reached. See the script run for why that matters.
func isolated() bool {
	return !slices.ContainsFunc(must(net.Interfaces()), func(i net.Interface) bool {
		return i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0
	})
}

func (t *trial) startDBOS(flags []string) peer {
	test := asTest{trial: t}
	postgres := pgtest.New(test)
	return peer{t.startPeer("dbos", append(flags, "-database", postgres.Database(test))...), dbos, postgres.PID()}
}

// restateSettings keep the server to itself, and spare it what one small node does not need. It still syncs its log.
var restateSettings = []string{
	"RESTATE_DISABLE_TELEMETRY=true", "DO_NOT_TRACK=1", "RESTATE_LISTEN_MODE=unix", "RESTATE_BIND_IP=127.0.0.1",
	"RESTATE_NODE_NAME=node", "RESTATE_DEFAULT_NUM_PARTITIONS=1", "RESTATE_LOG_FILTER=error,octocrab=off",
	"RESTATE_DISABLE_PROMETHEUS=true", "RESTATE_ROCKSDB_DISABLE_STATISTICS=true", "RESTATE_ROCKSDB_PERF_LEVEL=disable",
}

func (t *trial) startRestate(flags []string) peer {
	found, _ := filepath.Glob(filepath.Join(peersDir(), "node_modules", "@restatedev", "restate-server-*", "bin", "restate-server"))
	expect(len(found) > 0, `Restate's server is missing: run "npm ci --prefix tests/compare/peers"`)
	dir := t.dir()
	server := exec.CommandContext(t.ctx, found[0], "--no-logo", "--base-dir", dir)
	server.Env, server.Stderr = append(os.Environ(), restateSettings...), os.Stderr
	check(server.Start())
	t.cleanup(func() { _ = server.Wait() })
	return peer{t.startPeer("restate", append(flags, "-sockets", filepath.Join(dir, "node"))...), restate, server.Process.Pid}
}

// asTest lets a trial use the tests' PostgreSQL.
type asTest struct {
	testing.TB
	trial *trial
}

func (a asTest) Helper()                           {}
func (a asTest) Name() string                      { return a.trial.name }
func (a asTest) Cleanup(f func())                  { a.trial.cleanup(f) }
func (a asTest) Errorf(format string, args ...any) { expect(false, format, args...) }
func (a asTest) Fatalf(format string, args ...any) { expect(false, format, args...) }
func (a asTest) Fatal(args ...any)                 { check(errors.New(fmt.Sprint(args...))) }
func (a asTest) Skip(args ...any)                  { a.Fatal(args...) }
