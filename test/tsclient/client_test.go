package tsclient_test

import (
	"context"
	"encoding/pem"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stokerhq/stoker/handlers"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/proxy"
	"github.com/stokerhq/stoker/test/rig"
	"github.com/stokerhq/stoker/test/tsclient"
	"github.com/stokerhq/stoker/worker"
)

func TestMain(m *testing.M) { rig.Main(m) }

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
		types, err := os.ReadFile(filepath.Join(project, "types.mts"))
		check(t, err)
		check(t, os.WriteFile(filepath.Join(project, "types.cts"), types, 0o644))
		node(t, nil, "node_modules/typescript/bin/tsc", "--strict", "--noEmit", "--module", "node16", "types.mts", "types.cts")
	})

	t.Run("sends what the wire format asks for", func(t *testing.T) {
		node(t, nil, "--test-reporter=spec", "wire.test.mjs")
	})

	t.Run("is applied by a worker", func(t *testing.T) {
		account := rig.New(t)
		runWorker(t, account)
		faulty := account.NewProxy()
		faulty.SetFaults(proxy.Faults{Seed: 1, AnyFailure: 0.3})
		node(t, []string{
			"AZURE_STORAGE_CONNECTION_STRING=" + account.ConnectionString(),
			"FAULTY_CONNECTION_STRING=" + faulty.ConnectionString(),
		}, "--test-reporter=spec", "worker.test.mjs")
		if len(faulty.Stats().Faults) == 0 {
			t.Error("the client met no fault")
		}
	})

	t.Run("signs with a credential from CommonJS", func(t *testing.T) {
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

// echo is a team's own job type. It has a tenant but names no lane.
type echo struct {
	Tenant string `json:"tenant"`
	Text   string `json:"text"`
}

func (echo) Kind() string { return "text.echo" }

func runWorker(t *testing.T, a *rig.Account) {
	t.Helper()
	account, err := storage.Open(storage.Config{ConnectionString: a.ConnectionString()})
	check(t, err)
	w, err := worker.New(worker.Config{Account: account, Logger: slog.New(slog.DiscardHandler)})
	check(t, err)
	check(t, handlers.Register(w, handlers.Config{}))
	w.HandleBatch(func(_ context.Context, batch []worker.Job) (outcomes []worker.Outcome, _ error) {
		for _, job := range batch {
			outcomes = append(outcomes, worker.Outcome{Value: job.Args.(echo).Text})
		}
		return outcomes, nil
	}, jobs.TypeOf[echo]())
	_, err = account.Create(t.Context(), w.Schema())
	check(t, err)
	stopped := make(chan error)
	go func() { stopped <- w.Run(t.Context()) }()
	t.Cleanup(func() {
		check(t, <-stopped)
		account.Close()
	})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
