package api_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/stokerhq/stoker/handlers"
	"github.com/stokerhq/stoker/internal/api"
	"github.com/stokerhq/stoker/internal/collection"
	"github.com/stokerhq/stoker/internal/dead"
	"github.com/stokerhq/stoker/internal/intake"
	"github.com/stokerhq/stoker/internal/messaging"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/proxy"
	"github.com/stokerhq/stoker/test/rig"
	"github.com/stokerhq/stoker/worker"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	token       = "the-first-token-of-the-test"
	secondToken = "the-second-token-of-the-test"

	// patiently is the query of a request that waits for as long as it may.
	patiently = "?wait=60s"
)

// fixture is a worker with the built-in handlers, and its route.
type fixture struct {
	*rig.Account
	t       testing.TB
	direct  *storage.Account
	worker  *worker.Worker
	address string
	client  *http.Client
	stop    func()
}

// setup starts the worker, after any further registrations.
func setup(t *testing.T, register ...func(*worker.Worker)) *fixture {
	t.Parallel()
	return start(t, register...)
}

func start(t testing.TB, register ...func(*worker.Worker)) *fixture {
	f := &fixture{Account: rig.New(t), t: t, client: &http.Client{Transport: &http.Transport{}}}
	t.Cleanup(f.client.CloseIdleConnections)
	f.direct = f.open(f.Direct)

	log := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	w, err := worker.New(worker.Config{Account: f.open(f.ConnectionString()), Logger: log})
	f.check(err)
	f.worker = w
	f.check(handlers.Register(w, handlers.Config{Modules: []string{handlers.CMS}, Schedules: handlers.Schedules{MediaReconcile: "off", LedgerPrune: "off"}}))
	for _, r := range register {
		r(w)
	}
	server, err := api.New(api.Config{Submit: w.Intake(), Tokens: []string{token, secondToken + "\n"}, Logger: log, Metrics: w.Config().Metrics})
	f.check(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.check(err)
	f.address = listener.Addr().String()

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { f.report(server.Serve(listener)) })
	running.Go(func() {
		f.report(w.Run(ctx))
		server.Stop()
	})
	f.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(f.stop)
	rig.Eventually(t, "the worker to be ready", func() bool { return w.Ready() == nil })
	return f
}

func (f *fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// report is check for any goroutine.
func (f *fixture) report(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Error(err)
	}
}

func (f *fixture) open(connection string) *storage.Account {
	return rig.Open(f.t, storage.Config{ConnectionString: connection})
}

// response has a status of zero if the request failed.
type response struct {
	status int
	header http.Header
	body   string
}

// send makes a request with the token, unless the headers (name, value, …) replace it.
func (f *fixture) send(method, query string, body io.Reader, headers ...string) response {
	request, err := http.NewRequestWithContext(f.t.Context(), method, "http://"+f.address+api.Path+query, body)
	f.report(err)
	request.Header.Set("Authorization", "Bearer "+token)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	reply, err := f.client.Do(request)
	if err != nil {
		return response{body: err.Error()}
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	f.report(err)
	return response{reply.StatusCode, reply.Header, string(text)}
}

func (f *fixture) post(query, body string, headers ...string) response {
	return f.send(http.MethodPost, query, strings.NewReader(body), headers...)
}

// postLater sends a request that waits for its jobs, in the background.
func (f *fixture) postLater(body string) <-chan response {
	replied := make(chan response, 1)
	go func() { replied <- f.post(patiently, body) }()
	return replied
}

// want fails unless the response has the status, and a body that holds each of the texts.
func (f *fixture) want(r response, status int, texts ...string) {
	f.t.Helper()
	if r.status != status {
		f.t.Fatalf("the status is %d, want %d: %.500s", r.status, status, r.body)
	}
	for _, text := range texts {
		if !strings.Contains(r.body, text) {
			f.t.Fatalf("the body lacks %q: %.500s", text, r.body)
		}
	}
}

func (f *fixture) answers(r response, status int) (answers []intake.Answer) {
	f.t.Helper()
	f.want(r, status)
	f.check(json.Unmarshal([]byte(r.body), &answers))
	return answers
}

// do sends one job, and returns its outcome.
func (f *fixture) do(job string) jobs.Result {
	f.t.Helper()
	return *f.answers(f.post(patiently, job), http.StatusOK)[0].Result
}

// save is a job with no id and no time. more is further keys of its data.
func save(item, title string, more ...string) string {
	return fmt.Sprintf(`{"type":"content.save","data":{"tenant":"north","type":"Page","id":%q,%s"fields":{"title":%q}}}`, item, strings.Join(append(more, ""), ","), title)
}

// stamped gives a job an id, and the time of now.
func stamped(id, job string) string {
	return fmt.Sprintf(`{"id":%q,"time":%q,%s`, id, time.Now().Format(time.RFC3339Nano), job[1:])
}

func pack(bodies ...string) string { return "[" + strings.Join(bodies, ",") + "]" }

// title returns that of a page, or "" if there is no such page.
func (f *fixture) title(item string) string {
	f.t.Helper()
	row, err := f.direct.Table(collection.Table).Partition("north:Page").Find(f.t.Context(), item)
	f.check(err)
	if row == nil {
		return ""
	}
	return row.Props["title"].Text()
}

func (f *fixture) depth() int {
	f.t.Helper()
	depth, _, err := messaging.Open(f.direct, jobs.DefaultQueue).Depth(f.t.Context())
	f.check(err)
	return depth
}

func (f *fixture) awaitEmpty() {
	f.t.Helper()
	rig.Eventually(f.t, "the queue to be empty", func() bool { return f.depth() == 0 })
}

func (f *fixture) letters() (letters []*dead.Letter) {
	f.t.Helper()
	for l, err := range dead.New(f.direct).List(f.t.Context(), dead.Filter{}) {
		f.check(err)
		letters = append(letters, l)
	}
	return letters
}

func (f *fixture) messagesPut() int { return f.Proxy.Stats().ByOperation[proxy.PutMessage] }

// holdContent stops the worker's next call to the table of items.
func (f *fixture) holdContent() *proxy.Hold {
	hold := f.Proxy.HoldBefore(func(c *proxy.Call) bool { return c.Resource == collection.Table && c.Partition == "north:Page" })
	f.t.Cleanup(hold.Release)
	return hold
}

// metric returns the value of a counter or a gauge that has no labels.
func (f *fixture) metric(name string) float64 {
	families, err := f.worker.Config().Metrics.Gather()
	f.check(err)
	for _, family := range families {
		if family.GetName() == name {
			m := family.GetMetric()[0]
			return m.GetCounter().GetValue() + m.GetGauge().GetValue()
		}
	}
	f.t.Fatalf("there is no metric %s", name)
	return 0
}

// slow is a job type whose handler waits for a gate.
type slow struct {
	Padding string `json:"padding,omitempty"`
}

func (slow) Kind() string { return "test.slow" }

// gated returns the registration of [slow], and the function that lets its jobs end.
func gated() (register func(*worker.Worker), open func()) {
	opened := make(chan struct{})
	register = func(w *worker.Worker) {
		worker.Handle(w, func(ctx context.Context, _ worker.Job, _ slow) error {
			select {
			case <-opened:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	}
	return register, sync.OnceFunc(func() { close(opened) })
}
