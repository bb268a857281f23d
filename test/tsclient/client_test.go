package tsclient_test

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stokerhq/stoker/handlers/migrate"
	"github.com/stokerhq/stoker/internal/mediaindex"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/test/rig"
	"github.com/stokerhq/stoker/test/tsclient"
)

func TestMain(m *testing.M) {
	migrate.Host() // The worker runs a migration in a copy of this program.
	rig.Main(m)
}

// The scripts, and their assertions, are in jobs/typescript/test.
func TestTheClientInstalledFromItsTarball(t *testing.T) {
	project := t.TempDir()
	check(t, tsclient.Install(t.Context(), project, "typescript@~5.9"))
	source, err := tsclient.Source(t.Context())
	check(t, err)
	check(t, os.CopyFS(project, os.DirFS(filepath.Join(source, "test"))))

	node := func(t *testing.T, env []string, args ...string) {
		t.Helper()
		command := rig.NewCommand(t, "node", args...).WithEnv(env...)
		command.Dir = project
		if result := command.Run(); result.ExitCode != 0 {
			t.Errorf("node %s failed", strings.Join(args, " ")) // the rig shows its output
		} else {
			t.Log(result.Stdout)
		}
	}

	t.Run("has strict types for both module systems", func(t *testing.T) {
		t.Parallel()
		types, err := os.ReadFile(filepath.Join(project, "types.mts"))
		check(t, err)
		check(t, os.WriteFile(filepath.Join(project, "types.cts"), types, 0o644))
		node(t, nil, "node_modules/typescript/bin/tsc", "--strict", "--noEmit", "--module", "node16", "types.mts", "types.cts")
	})

	t.Run("sends what the wire format asks for", func(t *testing.T) {
		t.Parallel()
		node(t, nil, "--test-reporter=spec", "wire.test.mjs")
	})

	t.Run("refuses the jobs that a worker would", func(t *testing.T) {
		t.Parallel()
		check(t, os.WriteFile(filepath.Join(project, "cases.jsonl"), validityCases(t), 0o644))
		node(t, nil, "--test-reporter=spec", "validity.test.mjs")
	})

	t.Run("verifies webhooks", func(t *testing.T) {
		t.Parallel()
		node(t, nil, "--test-reporter=spec", "webhook.test.mjs")
	})

	t.Run("is applied by a worker", func(t *testing.T) {
		t.Parallel()
		d := deploy(t)
		node(t, d.env, "--test-reporter=spec", "worker.test.mjs")
		if len(d.faulty.Stats().Faults) == 0 {
			t.Error("the client met no fault")
		}
	})

	t.Run("sends by HTTP, and falls back to the queue", func(t *testing.T) {
		t.Parallel()
		node(t, deploy(t).env, "--test-reporter=spec", "api.test.mjs")
	})

	t.Run("reads what a worker wrote, and loses no upload", func(t *testing.T) {
		t.Parallel()
		d := deploy(t)
		node(t, append(d.env, "STOKER="+rig.Stoker(t)), "--test-reporter=spec", "content.test.mjs")
		kept := slices.Concat(d.texts(t, wire.MediaContainer, "trash/"), d.texts(t, mediaindex.TrashContainer, "trash/Page/p/a 50.txt@0x"))
		slices.Sort(kept)
		if got := strings.Join(slices.Compact(kept), ""); got != "1234" {
			t.Errorf("the container and the trash hold the uploads %q, want all four", got)
		}
	})

	t.Run("signs with a credential from CommonJS", func(t *testing.T) {
		t.Parallel()
		var calls atomic.Int32
		server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if calls.Add(1); r.Header.Get("Authorization") != "Bearer a-token" {
				t.Errorf("%s %s lacks the token", r.Method, r.URL.Path)
			}
			if r.Method == http.MethodGet {
				w.Header().Set("Content-Type", "application/json")
				_, _ = w.Write([]byte(`{"outcome":"applied"}`))
				return
			}
			w.Header().Set("Content-Type", "application/xml")
			w.WriteHeader(http.StatusCreated)
			if r.Method == http.MethodPost {
				_, _ = w.Write([]byte("<QueueMessagesList><QueueMessage><MessageId>1</MessageId></QueueMessage></QueueMessagesList>"))
			}
		}))
		defer server.Close()
		certificate := filepath.Join(t.TempDir(), "server.pem")
		check(t, os.WriteFile(certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o644))
		node(t, []string{"ENDPOINT=" + server.URL + "/account", "NODE_EXTRA_CA_CERTS=" + certificate}, "--test-reporter=spec", "credential.test.cjs")
		if calls.Load() != 3 {
			t.Errorf("got %d calls, want one to each service", calls.Load())
		}
	})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
