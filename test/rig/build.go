package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// Stoker returns the path of the stoker binary; see [Build].
func Stoker(t testing.TB) string {
	t.Helper()
	return Build(t, "github.com/stokerhq/stoker/cmd/stoker")
}

// Build returns the path of a main package's binary. It is built once for all
// the tests, with the race detector if they have it.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	binary, err := resourcesFor(t).binaries.get(pkg)
	if err != nil {
		t.Fatal(err)
	}
	return binary
}

type builder struct {
	workDir string // inside the module, wherever a test has moved since

	mu     sync.Mutex
	builds map[string]build
	dirs   []string
}

type build struct {
	binary string
	err    error
}

func (b *builder) get(pkg string) (string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	result, ok := b.builds[pkg]
	if !ok {
		result.binary, result.err = b.compile(pkg)
		b.builds[pkg] = result
	}
	return result.binary, result.err
}

func (b *builder) compile(pkg string) (string, error) {
	importPath, err := b.goTool("list", "-find", pkg) // pkg may be relative, such as "."
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp("", "rig-")
	if err != nil {
		return "", err
	}
	b.dirs = append(b.dirs, dir)
	binary := filepath.Join(dir, path.Base(strings.TrimSpace(importPath)))
	if runtime.GOOS == "windows" {
		binary += ".exe"
	}
	// Leaving out the debugger's tables, as "go test" does, saves much of the linker's time.
	_, err = b.goTool("build", "-race="+strconv.FormatBool(RaceEnabled), "-ldflags=-s -w", "-o", binary, pkg)
	if err != nil {
		return "", err
	}
	return binary, b.touchSources(pkg)
}

// touchSources tells "go test" that the result depends on the binary's sources.
// Its cache knows only what a test imports or looks at, and would otherwise
// repeat a pass after they had changed.
func (b *builder) touchSources(pkg string) error {
	const sources = `{{if and .Module .Module.Main}}` +
		`{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{range .EmbedFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{end}}`
	files, err := b.goTool("list", "-deps", "-f", sources, pkg)
	for file := range strings.Lines(files) {
		_, _ = os.Stat(strings.TrimSpace(file))
	}
	return err
}

func (b *builder) goTool(args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Dir = b.workDir
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, out)
	}
	return string(out), nil
}

func (b *builder) close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, dir := range b.dirs {
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
	}
	return nil
}
