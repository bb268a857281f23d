package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// process is a program that runs under the meter. Its outputs go to files, so
// that it never waits for a reader.
type process struct {
	name, dir string
	interrupt context.CancelFunc
	done      chan struct{}
	exitCode  int // set before done is closed
}

// usage is what a process cost, from its start to its exit.
type usage struct {
	cpu       time.Duration
	peakBytes int64
}

func (t *tools) start(ctx context.Context, env []string, program string, args ...string) (*process, error) {
	dir, err := os.MkdirTemp(t.dir, "process-")
	if err != nil {
		return nil, err
	}
	stdout, err := os.Create(filepath.Join(dir, "stdout"))
	if err != nil {
		return nil, err
	}
	defer stdout.Close()
	stderr, err := os.Create(filepath.Join(dir, "stderr"))
	if err != nil {
		return nil, err
	}
	defer stderr.Close()

	p := &process{name: filepath.Base(program) + " " + strings.Join(args, " "), dir: dir, done: make(chan struct{})}
	ctx, p.interrupt = context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, t.path("meter"), append([]string{filepath.Join(dir, "usage"), program}, args...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(slices.DeleteFunc(os.Environ(), developersOwn), env...), stdout, stderr
	cmd.Dir = t.dir
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.done)
		_ = cmd.Wait() // it reports an interrupt even if the program then exits well
		p.exitCode = cmd.ProcessState.ExitCode()
	}()
	return p, nil
}

// developersOwn is a variable that could point a contestant at a real account.
func developersOwn(variable string) bool {
	prefix, _, _ := strings.Cut(strings.ToUpper(variable), "_")
	return prefix == "AZURE" || prefix == "STOKER" || prefix == "OTEL"
}

func (p *process) wait() (u usage, err error) {
	<-p.done
	if p.exitCode != 0 {
		return u, p.failure(fmt.Sprint("exited with status ", p.exitCode))
	}
	_, err = fmt.Sscan(p.output("usage"), &u.cpu, &u.peakBytes)
	return u, err
}

func (p *process) stop() (usage, error) {
	p.interrupt()
	return p.wait()
}

// await polls a condition that only a running p can bring about.
func (p *process) await(met func() (bool, error)) error {
	for {
		if ok, err := met(); ok || err != nil {
			return err
		}
		select {
		case <-p.done:
			return p.failure("stopped too early")
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func (p *process) failure(what string) error {
	log := p.output("stderr")
	return fmt.Errorf("`%s` %s:\n%s", p.name, what, log[max(0, len(log)-2000):])
}

func (p *process) output(name string) string {
	text, _ := os.ReadFile(filepath.Join(p.dir, name)) // whoever wants it will find it lacking
	return string(text)
}
