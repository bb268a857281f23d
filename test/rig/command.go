package rig

import (
	"io"
	"os"
	"slices"
	"strings"
	"testing"
)

// Command is a program to run. Change its fields before Run or Start.
type Command struct {
	Path  string
	Args  []string
	Env   []string // of two values for one name, the later wins
	Dir   string
	Stdin io.Reader

	t testing.TB
}

// Result is what a program left behind.
type Result struct {
	Stdout, Stderr string
	ExitCode       int // -1 if a signal ended it
}

// NewCommand prepares to run a program with none of the developer's own Azure,
// Stoker or OpenTelemetry settings.
func NewCommand(t testing.TB, path string, args ...string) *Command {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		prefix, _, _ := strings.Cut(strings.ToUpper(variable), "_")
		return prefix == "AZURE" || prefix == "STOKER" || prefix == "OTEL"
	})
	// The race detector would otherwise add a second to every exit.
	env = append(env, "GORACE=atexit_sleep_ms=0 "+os.Getenv("GORACE"))
	return &Command{Path: path, Args: args, Env: env, t: t}
}

// Command prepares to run stoker against the account, through the proxy.
func (a *Account) Command(args ...string) *Command {
	a.t.Helper()
	return a.Program(Stoker(a.t), args...)
}

// Program is [Account.Command] for a program other than stoker.
func (a *Account) Program(path string, args ...string) *Command {
	return NewCommand(a.t, path, args...).WithEnv("AZURE_STORAGE_CONNECTION_STRING=" + a.ConnectionString())
}

// Run runs stoker to completion.
func (a *Account) Run(args ...string) Result {
	a.t.Helper()
	return a.Command(args...).Run()
}

// Start starts stoker; see [Command.Start].
func (a *Account) Start(args ...string) *Process {
	a.t.Helper()
	return a.Command(args...).Start()
}

// WithEnv adds variables of the form NAME=value, and returns c.
func (c *Command) WithEnv(variables ...string) *Command {
	c.Env = append(c.Env, variables...)
	return c
}

// WithStdin sets the program's input, and returns c.
func (c *Command) WithStdin(text string) *Command {
	c.Stdin = strings.NewReader(text)
	return c
}

// Run runs the program to completion. The exit code is the caller's to judge.
func (c *Command) Run() Result {
	c.t.Helper()
	return c.Start().Wait()
}
