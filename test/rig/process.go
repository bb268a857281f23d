package rig

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// logShown is how much of the end of a process's output a failed test shows.
const logShown = 16 << 10

// Process is a running program.
type Process struct {
	t                   testing.TB
	name                string
	cmd                 *exec.Cmd
	stdout, stderr, log buffer
	exited              chan struct{}
}

// Start starts the program. It is killed when the test ends, and its output is
// shown if the test failed. A data race that it reports fails the test.
func (c *Command) Start() *Process {
	c.t.Helper()
	p := &Process{
		t:      c.t,
		name:   strings.Join(append([]string{filepath.Base(c.Path)}, c.Args...), " "),
		cmd:    exec.Command(c.Path, c.Args...),
		exited: make(chan struct{}),
	}
	p.cmd.Env, p.cmd.Dir, p.cmd.Stdin = c.Env, c.Dir, c.Stdin
	p.cmd.Stdout, p.cmd.Stderr = io.MultiWriter(&p.stdout, &p.log), io.MultiWriter(&p.stderr, &p.log)
	p.cmd.SysProcAttr = dieWithParent()
	p.cmd.WaitDelay = 10 * time.Second // a child of its own may hold the pipes
	if err := p.cmd.Start(); err != nil {
		c.t.Fatalf("start %s: %v", p.name, err)
	}
	go func() {
		_ = p.cmd.Wait() // ProcessState has the outcome
		close(p.exited)
	}()
	c.t.Cleanup(p.cleanUp)
	return p
}

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stdout returns what the process has written there so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns what the process has written there so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Log returns both outputs so far, in the order that they arrived.
func (p *Process) Log() string { return p.log.String() }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Signal sends sig, and fails the test if the process has already ended.
func (p *Process) Signal(sig os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(sig); err != nil {
		p.t.Errorf("send %v to %s: %v", sig, p.name, err)
	}
}

// Kill ends the process as kill -9 does, and returns when it is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.exited
}

// Wait waits for the process to end, for at most [Patience].
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatalf("gave up after %v waiting for %s to exit", Patience, p.name)
	}
	return Result{Stdout: p.Stdout(), Stderr: p.Stderr(), ExitCode: p.cmd.ProcessState.ExitCode()}
}

func (p *Process) cleanUp() {
	p.Kill()
	// A killed process has no exit code by which to report a race.
	if _, report, raced := strings.Cut(p.Stderr(), "WARNING: DATA RACE"); raced {
		p.t.Errorf("%s has a data race:%s", p.name, report[:min(len(report), logShown)])
	}
	if p.t.Failed() {
		log := p.Log()
		p.t.Logf("%s (%v) wrote:\n%s", p.name, p.cmd.ProcessState, log[max(0, len(log)-logShown):])
	}
}

// buffer can be read while a process writes to it.
type buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
