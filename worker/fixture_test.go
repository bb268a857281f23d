package worker_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stokerhq/stoker/internal/dead"
	"github.com/stokerhq/stoker/internal/messaging"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/proxy"
	"github.com/stokerhq/stoker/test/rig"
	"github.com/stokerhq/stoker/worker"
)

func TestMain(m *testing.M) {
	// These tests mostly wait for leases and retries, so the cores are no measure.
	rig.MainParallel(m, 16)
}

// note is a job whose lane is its tenant.
type note struct {
	Tenant string `json:"tenant"`
	Name   string `json:"name"`
	Text   string `json:"text,omitempty"`
}

func (note) Kind() string      { return "test.note" }
func (n note) Lane() jobs.Lane { return jobs.Lane{Tenant: n.Tenant} }

func (n note) Validate() error {
	switch n.Name {
	case "":
		return errors.New("the name is empty")
	case "panics in Validate":
		panic("a bug in Validate")
	}
	return nil
}

// ping is a job with no lane.
type ping struct{}

func (ping) Kind() string { return "test.ping" }

// noteJSON is a note of the tenant "north", with its name as its id. more is further keys of the envelope.
func noteJSON(name string, more ...string) string {
	return fmt.Sprintf(`{"id":%q,"type":"test.note",%s"data":{"tenant":"north","name":%[1]q}}`, name, strings.Join(append(more, ""), ","))
}

func pack(bodies ...string) string { return "[" + strings.Join(bodies, ",") + "]" }

func at(t time.Time) string { return fmt.Sprintf(`"time":%q`, t.Format(time.RFC3339Nano)) }

const reply = `"reply":true`

// fixture is an account, and a record of what its workers' handlers saw.
type fixture struct {
	*rig.Account
	t      *testing.T
	direct *storage.Account
	queue  *messaging.Queue

	mu      sync.Mutex
	tried   map[string]int // by the note's name
	applied map[string]int
	batches [][]worker.Job
}

// setup marks the test as parallel.
func setup(t *testing.T) *fixture {
	t.Parallel()
	return newFixture(t)
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{Account: rig.New(t), t: t, tried: map[string]int{}, applied: map[string]int{}}
	f.direct = f.open(f.Direct)
	f.queue = messaging.Open(f.direct, jobs.DefaultQueue)
	w, err := worker.New(worker.Config{Account: f.direct})
	f.check(err)
	_, err = f.direct.Create(t.Context(), w.Schema())
	f.check(err)
	return f
}

func (f *fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) open(connection string) *storage.Account {
	return rig.Open(f.t, storage.Config{ConnectionString: connection})
}

// bare returns a worker with no handlers.
func (f *fixture) bare(cfg worker.Config) *worker.Worker {
	if cfg.Account == nil {
		cfg.Account = f.open(f.ConnectionString())
	}
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.NewTextHandler(f.t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})))
	w, err := worker.New(cfg)
	f.check(err)
	return w
}

// worker returns one that handles notes in batches, each with do unless that is nil.
func (f *fixture) worker(cfg worker.Config, do func(context.Context, note) error) *worker.Worker {
	w := f.bare(cfg)
	w.HandleBatch(func(ctx context.Context, batch []worker.Job) ([]worker.Outcome, error) {
		f.locked(func() { f.batches = append(f.batches, batch) })
		outcomes := make([]worker.Outcome, len(batch))
		for i, job := range batch {
			n := job.Args.(note)
			f.locked(func() { f.tried[n.Name]++ })
			if do != nil {
				outcomes[i].Err = do(ctx, n)
			}
			if outcomes[i].Err == nil {
				f.locked(func() { f.applied[n.Name]++ })
			}
		}
		return outcomes, nil
	}, jobs.TypeOf[note]())
	return w
}

func (f *fixture) locked(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

func (f *fixture) tries(name string) (n int) {
	f.locked(func() { n = f.tried[name] })
	return n
}

func (f *fixture) times(name string) (n int) {
	f.locked(func() { n = f.applied[name] })
	return n
}

func (f *fixture) distinct() (n int) {
	f.locked(func() { n = len(f.applied) })
	return n
}

// start runs w until the test ends or stop is called.
func (f *fixture) start(w *worker.Worker) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- w.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			f.t.Errorf("Run: %v", err)
		}
	})
	f.t.Cleanup(stop)
	f.until("the worker to be ready", func() bool { return w.Ready() == nil || len(ended) > 0 })
	return stop
}

// run has w, which must be set to drain, empty the queues.
func (f *fixture) run(w *worker.Worker) {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), rig.Patience)
	defer cancel()
	f.check(w.Run(ctx))
	f.check(ctx.Err())
}

func (f *fixture) drain(do func(context.Context, note) error) *worker.Worker {
	f.t.Helper()
	w := f.worker(worker.Config{Drain: true}, do)
	f.run(w)
	return w
}

func (f *fixture) until(what string, done func() bool) {
	f.t.Helper()
	rig.Eventually(f.t, what, done)
}

// put sends each text as a message, just as it is.
func (f *fixture) put(texts ...string) {
	f.t.Helper()
	for _, text := range texts {
		f.check(f.queue.Send(f.t.Context(), text, 0))
	}
}

// post sends jobs as a client does: packed, in base64, and by blob if they are large.
func (f *fixture) post(queue string, bodies ...string) {
	f.t.Helper()
	all := make([][]byte, len(bodies))
	for i, body := range bodies {
		all[i] = []byte(body)
	}
	f.check(jobs.NewProducer(f.direct, queue).Post(f.t.Context(), all...))
}

// notes returns n jobs of a tenant, each with a text of the given size.
func notes(tenant string, n, size int) []string {
	bodies := make([]string, n)
	for i := range bodies {
		bodies[i] = fmt.Sprintf(`{"type":"test.note","data":{"tenant":%q,"name":"%[1]s-%d","text":%q}}`, tenant, i, strings.Repeat("x", size))
	}
	return bodies
}

func (f *fixture) depth(queue string) int {
	f.t.Helper()
	depth, _, err := messaging.Open(f.direct, queue).Depth(f.t.Context())
	f.check(err)
	return depth
}

func (f *fixture) awaitEmpty() {
	f.t.Helper()
	f.until("the queue to be empty", func() bool { return f.depth(jobs.DefaultQueue) == 0 })
}

func (f *fixture) letters() (letters []*dead.Letter) {
	f.t.Helper()
	store := dead.New(f.direct)
	for l, err := range store.List(f.t.Context(), dead.Filter{}) {
		f.check(err)
		f.check(store.Load(f.t.Context(), l))
		letters = append(letters, l)
	}
	return letters
}

// wantLetter returns the only dead letter, whose error must mention cause.
func (f *fixture) wantLetter(reason, cause string) *dead.Letter {
	f.t.Helper()
	letters := f.letters()
	if len(letters) != 1 {
		f.t.Fatalf("%d dead letters, want 1", len(letters))
	}
	if l := letters[0]; l.Reason != reason || !strings.Contains(l.Error, cause) {
		f.t.Fatalf("the letter says %s: %s; want %s: …%s…", l.Reason, l.Error, reason, cause)
	}
	return letters[0]
}

func (f *fixture) wantNoLetters() {
	f.t.Helper()
	for _, l := range f.letters() {
		f.t.Errorf("dead letter %s, %s: %s", l.ID, l.Reason, l.Error)
	}
}

func (f *fixture) wantOnce(names ...string) {
	f.t.Helper()
	for _, name := range names {
		if n := f.times(name); n != 1 {
			f.t.Errorf("%q was applied %d times, want once", name, n)
		}
	}
}

func (f *fixture) result(tenant, id string) jobs.Result {
	f.t.Helper()
	result, _, err := jobs.Receipt{Tenant: tenant, ID: id}.Result(f.t.Context(), f.direct)
	f.check(err)
	return result
}

func get(w *worker.Worker, path string) *httptest.ResponseRecorder {
	recorder := httptest.NewRecorder()
	w.Mux().ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, path, nil))
	return recorder
}

// metric returns the value of a series, or -1 if there is none.
func metric(w *worker.Worker, series string) float64 {
	for line := range strings.Lines(get(w, "/metrics").Body.String()) {
		if text, ok := strings.CutPrefix(line, series+" "); ok {
			value, _ := strconv.ParseFloat(strings.TrimSpace(text), 64)
			return value
		}
	}
	return -1
}

func returned(w *worker.Worker, cause string) float64 {
	return metric(w, `stoker_messages_returned_total{cause="`+cause+`"}`)
}

func is(operations ...proxy.Operation) func(*proxy.Call) bool {
	return func(c *proxy.Call) bool { return slices.Contains(operations, c.Operation) }
}

// gate stops handlers until it is opened, or their context ends.
type gate struct {
	opened chan struct{}
	open   func()
}

func newGate() gate {
	opened := make(chan struct{})
	return gate{opened, sync.OnceFunc(func() { close(opened) })}
}

func (g gate) wait(ctx context.Context) error {
	select {
	case <-g.opened:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
