// Command meter runs a program, and writes its CPU time in nanoseconds and its
// peak memory in bytes to a file:
//
//	meter FILE PROGRAM [ARGUMENT...]
//
// Linux starts a child's peak at its parent's. The benchmark holds whole
// backlogs, so its contestants need a small parent.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"time"
)

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: meter FILE PROGRAM [ARGUMENT...]")
	}
	state, err := run(os.Args[2], os.Args[3:])
	if state == nil {
		log.Fatal(err)
	}
	usage := fmt.Appendln(nil, int64(state.UserTime()+state.SystemTime()), peakBytes(state))
	if err := os.WriteFile(os.Args[1], usage, 0o644); err != nil {
		log.Fatal(err)
	}
	os.Exit(state.ExitCode())
}

// run passes an interrupt on, and kills a program that ignores it.
func run(program string, args []string) (*os.ProcessState, error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 30 * time.Second
	err := cmd.Run()
	return cmd.ProcessState, err
}
