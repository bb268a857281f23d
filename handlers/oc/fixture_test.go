package oc_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/stokerhq/stoker/handlers/oc"
	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/internal/dead"
	"github.com/stokerhq/stoker/internal/messaging"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/proxy"
	"github.com/stokerhq/stoker/test/rig"
	"github.com/stokerhq/stoker/worker"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	private = "oc-private"
	public  = "oc-public"
	date    = 1798791135116

	stale = time.Hour + time.Minute
)

func withFiles() oc.Config { return oc.Config{PrivateContainer: private, PublicContainer: public} }

// fixture is a store behind the proxy, and a way past it to the same account.
type fixture struct {
	*rig.Account
	t      *testing.T
	ctx    context.Context
	cfg    oc.Config
	store  *oc.Store
	direct *storage.Account
	table  *storage.Table
}

func setUp(t *testing.T, cfg oc.Config) *fixture {
	t.Helper()
	t.Parallel()
	f := &fixture{Account: rig.New(t), t: t, ctx: t.Context(), cfg: cfg}
	f.direct = f.open(f.Direct)
	f.table = f.direct.Table(oc.DefaultTable)
	must(f.direct.Create(f.ctx, storage.Queues(jobs.DefaultQueue)))(t)
	is(t, must(oc.NewStore(f.direct, cfg))(t).Initialise(f.ctx), nil)
	f.store = f.replica()
	return f
}

func (f *fixture) open(connection string) *storage.Account {
	return rig.Open(f.t, storage.Config{ConnectionString: connection, RetryBudget: rig.Patience})
}

func (f *fixture) replica() *oc.Store {
	return must(oc.NewStore(f.open(f.ConnectionString()), f.cfg))(f.t)
}

func (f *fixture) faults(seed uint64) {
	faults := proxy.Mixed(0.125)
	faults.Seed = seed
	f.Proxy.SetFaults(faults)
}

// work runs a worker with only the oc jobs until the test ends, or stop is called.
func (f *fixture) work() (w *worker.Worker, stop func()) {
	w = must(worker.New(worker.Config{
		Account: f.open(f.ConnectionString()), Visibility: 2 * time.Second, Grace: time.Millisecond, Logger: slog.New(slog.DiscardHandler),
	}))(f.t)
	is(f.t, oc.Register(w, f.cfg), nil)
	must(f.direct.Create(f.ctx, w.Schema()))(f.t)
	ctx, cancel := context.WithCancel(f.ctx)
	wait := start(func() error { return w.Run(ctx) })
	stop = func() { cancel(); _ = wait() }
	f.t.Cleanup(stop)
	return w, stop
}

func (f *fixture) producer() *jobs.Producer { return jobs.NewProducer(f.direct, jobs.DefaultQueue) }

// send puts jobs in one message.
func (f *fixture) send(pack ...jobs.Args) (receipts []jobs.Receipt) {
	var bodies [][]byte
	producer := f.producer()
	for _, args := range pack {
		body, receipt, err := producer.Encode(f.ctx, args, jobs.WithReply())
		is(f.t, err, nil)
		bodies, receipts = append(bodies, body), append(receipts, receipt)
	}
	is(f.t, producer.Post(f.ctx, bodies...), nil)
	return receipts
}

func (f *fixture) result(receipt jobs.Receipt) jobs.Result {
	ctx, cancel := context.WithTimeout(f.ctx, rig.Patience)
	defer cancel()
	return must(receipt.Wait(ctx, f.direct))(f.t)
}

// outcomes waits for jobs, and gives each outcome with its code.
func (f *fixture) outcomes(receipts ...jobs.Receipt) (outcomes []string) {
	for _, receipt := range receipts {
		r := f.result(receipt)
		if r.Code != "" {
			r.Outcome += jobs.Outcome(" " + r.Code)
		}
		outcomes = append(outcomes, string(r.Outcome))
	}
	return outcomes
}

// expect sends a job and checks its outcome.
func (f *fixture) expect(args jobs.Args, outcome string) {
	f.t.Helper()
	equal(f.t, f.outcomes(f.send(args)...), []string{outcome})
}

func (f *fixture) drained() {
	rig.Eventually(f.t, "the queue to empty", func() bool {
		depth, _, err := messaging.Open(f.direct, jobs.DefaultQueue).Depth(f.ctx)
		return err == nil && depth == 0
	})
}

func (f *fixture) deadLetters() []*dead.Letter {
	return collect(f.t, dead.New(f.direct).List(f.ctx, dead.Filter{}))
}

func card(version string) jobs.Component { return jobs.Component{Name: "card", Version: version} }

func publication() jobs.Publication {
	return jobs.Publication{PublishDate: date, TemplateSize: new(int64(2540))}
}

func reserve(version, token string) jobs.OCReserve {
	return jobs.OCReserve{Component: card(version), Token: token, Publication: publication()}
}

func commit(version, token string) jobs.OCCommit {
	return jobs.OCCommit{Component: card(version), Token: token}
}

func abort(version, token string) jobs.OCAbort {
	return jobs.OCAbort{Component: card(version), Token: token}
}

func add(version string) jobs.OCAdd {
	return jobs.OCAdd{Component: card(version), Publication: publication()}
}

func (f *fixture) row(c jobs.Component) *storage.Row {
	return must(f.table.Partition(c.Name).Find(f.ctx, c.Version))(f.t)
}

func (f *fixture) put(c jobs.Component, props storage.Props) {
	must(f.table.Partition(c.Name).Commit(f.ctx, storage.Upsert(c.Version, props)))(f.t)
}

// registryReserves writes the row that a registry would have, some time ago.
func (f *fixture) registryReserves(c jobs.Component, token string, ago time.Duration) {
	then := storage.Int(time.Now().Add(-ago).UnixMilli())
	f.put(c, storage.Props{
		"status": storage.String("publishing"), "publishToken": storage.String(token),
		"publishDate": storage.Int(date), "templateSize": storage.Int(2540), "createdAt": then, "updatedAt": then,
	})
}

// registryCommits does as the adapter: it keeps every other property, and fails if the row has changed.
func (f *fixture) registryCommits(c jobs.Component, token string) bool {
	row, _ := f.table.Partition(c.Name).Find(f.ctx, c.Version)
	if row == nil || row.Props["publishToken"].Text() != token {
		return false
	}
	delete(row.Props, "publishToken")
	row.Props["status"], row.Props["updatedAt"] = storage.String("committed"), storage.Int(time.Now().UnixMilli())
	_, err := f.table.Partition(c.Name).Commit(f.ctx, storage.Put(c.Version, row, row.Props))
	return err == nil
}

// states gives each version of the card its token or, if it has none, its status.
func (f *fixture) states() map[string]string {
	states := map[string]string{}
	for _, row := range collect(f.t, f.table.Scan(f.ctx, storage.Query{Partition: "card"})) {
		if states[row.Key] = row.Props["publishToken"].Text(); states[row.Key] == "" {
			states[row.Key] = row.Props["status"].Text()
		}
	}
	return states
}

func (f *fixture) cursor() string {
	return must(must(oc.NewStore(f.direct, f.cfg))(f.t).ChangeToken(f.ctx))(f.t)
}

func (f *fixture) write(container, name, content string) {
	is(f.t, blobstore.Open(f.direct, container).Write(f.ctx, "components/"+name, []byte(content), blobstore.Upload{}), nil)
}

func (f *fixture) read(name string) string {
	_, data, err := blobstore.Open(f.direct, private).Read(f.ctx, "components/"+name, 1<<20)
	is(f.t, err, nil)
	return string(data)
}

type file struct{ container, name string }

// uploadOrder is the order in which a registry writes a version's files.
func uploadOrder() []file {
	return []file{
		{private, ".env"}, {private, "server.js"}, {private, "template.js"}, {private, "img/note.txt"},
		{public, "img/note.txt"}, {public, "template.js"}, {private, "package.json"}, {public, "package.json"},
	}
}

// upload writes the files of a version that was published at [date], but for some.
func (f *fixture) upload(version string, except ...file) {
	manifest := captured(f.t, "components/hello-card/1.0.0/package.json")
	for _, file := range uploadOrder() {
		if !slices.Contains(except, file) {
			f.write(file.container, "card/"+version+"/"+file.name, manifest)
		}
	}
}

// publish uploads a version's files and adds it.
func (f *fixture) publish(args jobs.OCAdd) {
	f.t.Helper()
	f.upload(args.Version)
	is(f.t, f.store.Add(f.ctx, args), nil)
}

func captured(t *testing.T, name string) string {
	return string(must(os.ReadFile(filepath.Join("testdata", name)))(t))
}

func writesRows(c *proxy.Call) bool {
	return c.Writes() && c.Resource == oc.DefaultTable && c.Partition != "oc.metadata"
}

func movesCursor(c *proxy.Call) bool { return c.Writes() && c.Partition == "oc.metadata" }

// count counts the calls that match, from now on.
func (f *fixture) count(match func(*proxy.Call) bool) func() int {
	var mu sync.Mutex
	n := 0
	f.Proxy.Intercept(func(c *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
		if match(c) {
			mu.Lock()
			n++
			mu.Unlock()
		}
		return forward()
	})
	return func() int {
		mu.Lock()
		defer mu.Unlock()
		return n
	}
}

// during runs do, and runs meanwhile just before the first call of do's that matches.
func (f *fixture) during(do func() error, match func(*proxy.Call) bool, meanwhile func()) error {
	hold := f.Proxy.HoldBefore(match)
	wait := start(do)
	rig.Eventually(f.t, "the call to hold", hold.Reached)
	meanwhile()
	hold.Release()
	return wait()
}

// dieBefore ends do at its first call that matches, which never takes effect.
func (f *fixture) dieBefore(match func(*proxy.Call) bool, do func(context.Context) error) {
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	hold := f.Proxy.HoldBefore(match)
	wait := start(func() error { return do(ctx) })
	rig.Eventually(f.t, "the call to hold", hold.Reached)
	cancel()
	is(f.t, wait(), context.Canceled)
}

func start(do func() error) (wait func() error) {
	done := make(chan error, 1)
	go func() { done <- do() }()
	return sync.OnceValue(func() error { return <-done })
}

func version(i int) string { return fmt.Sprintf("1.%d.0", i) }

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		is(t, err, nil)
		return v
	}
}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

func collect[T any](t *testing.T, seq iter.Seq2[T, error]) (all []T) {
	t.Helper()
	for item, err := range seq {
		is(t, err, nil)
		all = append(all, item)
	}
	return all
}
