package main

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/stokerhq/stoker/test/tsclient"
)

const (
	stokerPackage = "github.com/stokerhq/stoker/cmd/stoker"
	cliPackage    = "github.com/stokerhq/stoker/cli"
	benchPackage  = "github.com/stokerhq/stoker/test/bench"
)

//go:embed scripts
var scripts embed.FS

// tools is a directory that holds the programs and the scripts.
type tools struct {
	dir string

	// installClient lets the scripts import the TypeScript client and the Azure SDKs.
	installClient func() error
}

func buildTools(ctx context.Context, profiles string) (*tools, error) {
	dir, err := os.MkdirTemp("", "stoker-bench-")
	if err != nil {
		return nil, err
	}
	t := &tools{dir: dir, installClient: sync.OnceValue(func() error { return tsclient.Install(ctx, dir) })}
	if err := t.build(ctx, profiles); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return t, nil
}

func (t *tools) build(ctx context.Context, profiles string) error {
	if err := os.CopyFS(t.dir, scripts); err != nil {
		return err
	}
	// Leaving out the debugger's tables saves much of the linker's time, and profiles do not need them.
	args := []string{"build", "-ldflags=-s -w", "-o", t.dir}
	if profiles != "" {
		overlay, err := t.overlay(ctx)
		if err := errors.Join(err, os.MkdirAll(profiles, 0o755)); err != nil {
			return err
		}
		args = append(args, "-overlay", overlay)
	}
	_, err := goTool(ctx, append(args, stokerPackage, benchPackage+"/baseline", benchPackage+"/meter", benchPackage+"/producer")...)
	return err
}

// overlay has the compiler see a package cli that profiles itself.
func (t *tools) overlay(ctx context.Context) (string, error) {
	source, err := goTool(ctx, "list", "-f", "{{.Dir}}", cliPackage)
	if err != nil {
		return "", err
	}
	text, err := os.ReadFile(filepath.Join(source, "main.go"))
	if err != nil {
		return "", err
	}
	if !bytes.Contains(text, []byte("os.Exit(")) {
		return "", errors.New("-profile needs cli.Main to end with os.Exit")
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {
		filepath.Join(source, "main.go"):          t.path("main.go.txt"),
		filepath.Join(source, "bench_profile.go"): t.path("scripts/profile.go.txt"),
	}})
	return t.path("overlay.json"), errors.Join(err,
		os.WriteFile(t.path("main.go.txt"), bytes.ReplaceAll(text, []byte("os.Exit("), []byte("exitProfiled(")), 0o644),
		os.WriteFile(t.path("overlay.json"), overlay, 0o644))
}

func (t *tools) path(name string) string { return filepath.Join(t.dir, name) }

func goTool(ctx context.Context, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s, which must run within the checkout: %w\n%s", args[0], err, &stderr)
	}
	return string(bytes.TrimSpace(out)), nil
}
