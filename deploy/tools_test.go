//go:build deploy

package deploy

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stokerhq/stoker/test/rig"
)

// anyPort makes a server say in its log which free port it took.
const anyPort = "127.0.0.1:0"

func TestMain(m *testing.M) { rig.Main(m) }

func tool(t *testing.T, name string, args ...string) *rig.Command {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Fatalf("%v; `.ci/run install deploy` installs the tools and runs these tests", err)
	}
	return rig.NewCommand(t, path, args...)
}

func succeed(t *testing.T, c *rig.Command) rig.Result {
	t.Helper()
	r := c.Run()
	if r.ExitCode != 0 {
		t.Fatalf("%s %s: exit status %d\n%s%s", c.Path, strings.Join(c.Args, " "), r.ExitCode, r.Stdout, r.Stderr)
	}
	return r
}

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	check(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

// replace fails where the text has changed so that a test would check nothing.
func replace(t *testing.T, text, old, with string) string {
	t.Helper()
	if !strings.Contains(text, old) {
		t.Fatalf("found no %q to replace", old)
	}
	return strings.ReplaceAll(text, old, with)
}

func get(t *testing.T, url string) (status int, body string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	check(t, err)
	resp, err := http.DefaultClient.Do(req)
	check(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	check(t, err)
	return resp.StatusCode, string(text)
}

// awaitReady returns the address of a server that listens on [anyPort], once path answers 200.
func awaitReady(t *testing.T, p *rig.Process, path string) (address string) {
	t.Helper()
	logged := regexp.MustCompile(`(?i)listening.*(127\.0\.0\.1:[1-9]\d*)\D`)
	rig.Eventually(t, path, func() bool {
		if p.Exited() {
			t.Fatalf("the server has exited:\n%s", p.Log())
		}
		match := logged.FindStringSubmatch(p.Log())
		if match == nil {
			return false
		}
		address = match[1]
		status, _ := get(t, "http://"+address+path)
		return status == http.StatusOK
	})
	return address
}

// checkVariables catches a setting that the worker would ignore in silence.
func checkVariables(t *testing.T, text string) {
	t.Helper()
	variable := regexp.MustCompile(`STOKER_[A-Z_]+`)
	known := map[string]bool{}
	for _, name := range variable.FindAllString(succeed(t, rig.NewCommand(t, rig.Stoker(t), "run", "--help")).Stdout, -1) {
		known[name] = true
	}
	for _, name := range variable.FindAllString(text, -1) {
		if !known[name] {
			t.Errorf("`stoker run` does not read %s", name)
		}
	}
}

// at follows keys and indexes, joined by slashes, into decoded JSON or YAML. It is nil where they lead nowhere.
func at(v any, path string) any {
	for step := range strings.SplitSeq(path, "/") {
		object, _ := v.(map[string]any)
		list, _ := v.([]any)
		v = object[step]
		if i, err := strconv.Atoi(step); err == nil && i < len(list) {
			v = list[i]
		}
	}
	return v
}

// expect compares the values at some paths, as text.
func expect(t *testing.T, v any, want map[string]any) {
	t.Helper()
	for path, value := range want {
		if got := at(v, path); fmt.Sprint(got) != fmt.Sprint(value) {
			t.Errorf("%s is %v, want %v", path, got, value)
		}
	}
}
