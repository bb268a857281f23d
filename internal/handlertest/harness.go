// Package handlertest is the set-up that the tests of the built-in handlers
// share: an account behind the fault proxy, and workers in the test's process.
//
// A package that uses it declares
//
//	func TestMain(m *testing.M) { rig.Main(m) }
package handlertest

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/proxy"
	"github.com/stokerhq/stoker/test/rig"
	"github.com/stokerhq/stoker/worker"
)

// Harness is an account with the schema that some handlers need. No worker runs
// but during [Harness.Drain] or after [Harness.Start]. Any error ends the test.
type Harness struct {
	*rig.Account

	// Storage bypasses the proxy: it is the application, and the test's own eyes.
	Storage *storage.Account

	producer *jobs.Producer
	t        testing.TB
	register func(*worker.Worker) error
}

// New returns a fresh account, whose workers get their handlers from register.
func New(t testing.TB, register func(*worker.Worker) error) *Harness {
	t.Helper()
	h := &Harness{Account: rig.New(t), t: t, register: register}
	h.Storage = h.open(h.Direct)
	h.producer = jobs.NewProducer(h.Storage, jobs.DefaultQueue)
	_, err := h.Storage.Create(t.Context(), h.newWorker(worker.Config{Account: h.Storage}).Schema())
	h.Check(err)
	return h
}

// Connect returns a client that goes through p.
func (h *Harness) Connect(p *proxy.Proxy) *storage.Account {
	h.t.Helper()
	return h.open(p.ConnectionString())
}

func (h *Harness) open(connection string) *storage.Account {
	h.t.Helper()
	return rig.Open(h.t, storage.Config{ConnectionString: connection})
}

func (h *Harness) newWorker(cfg worker.Config) *worker.Worker {
	h.t.Helper()
	cfg.Grace, cfg.Logger = time.Second, slog.New(slog.NewTextHandler(h.t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	w, err := worker.New(cfg)
	h.Check(err)
	h.Check(h.register(w))
	return w
}

// Start runs a worker through p until stop is called or the test ends.
func (h *Harness) Start(p *proxy.Proxy) (stop func()) {
	h.t.Helper()
	w := h.newWorker(worker.Config{Account: h.Connect(p)})
	ctx, cancel := context.WithCancel(h.t.Context())
	ended := make(chan error, 1)
	go func() { ended <- w.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			h.t.Errorf("the worker failed: %v", err)
		}
	})
	h.t.Cleanup(stop)
	rig.Eventually(h.t, "the worker to start", func() bool { return w.Ready() == nil || len(ended) > 0 })
	return stop
}

// Drain runs a worker through the account's own proxy until the queues are empty.
func (h *Harness) Drain() {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(h.t.Context(), rig.Patience)
	defer cancel()
	h.Check(h.newWorker(worker.Config{Account: h.Connect(h.Proxy), Drain: true}).Run(ctx))
	if ctx.Err() != nil {
		h.t.Fatalf("the queues are not empty after %s", rig.Patience)
	}
}

// Check ends the test if err is not nil.
func (h *Harness) Check(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}
