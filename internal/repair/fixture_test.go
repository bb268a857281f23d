package repair

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"

	"github.com/stokerhq/stoker/handlers/content"
	"github.com/stokerhq/stoker/handlers/media"
	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/internal/collection"
	"github.com/stokerhq/stoker/internal/handlertest"
	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/internal/mediaindex"
	"github.com/stokerhq/stoker/internal/parallel"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/proxy"
	"github.com/stokerhq/stoker/test/rig"
	"github.com/stokerhq/stoker/worker"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	tenant = "north"
	sun    = "north/Page/1/sun.png"
	moon   = "north/Page/1/moon.png"
	star   = "north/Page/1/star.png"

	day = 24 * time.Hour
)

type fixture struct {
	*handlertest.Harness
	t *testing.T

	// watched goes through the proxy. Only repairs use it.
	watched *storage.Account
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	h := handlertest.New(t, func(w *worker.Worker) error {
		media.Register(w)
		Register(w, Config{CMS: true})
		return content.Register(w, content.Counters{})
	})
	return &fixture{h, t, h.Connect(h.Proxy)}
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func list(names ...string) List {
	return List{len(names), slices.Sorted(slices.Values(names))}
}

// runSteps runs a long job as a worker does, but passes the state through JSON after every step.
func runSteps[T jobs.Args, S any](ctx context.Context, step worker.StepFunc[T, S], args T, each func(saved []byte)) (*S, error) {
	for saved := []byte("{}"); ; each(saved) {
		state := new(S)
		if err := json.Unmarshal(saved, state); err != nil {
			return nil, err
		}
		done, err := step(ctx, worker.Job{}, args, state)
		if done || err != nil {
			return state, err
		}
		if saved, err = json.Marshal(state); err != nil {
			return nil, err
		}
	}
}

func (f *fixture) reconciler() reconciler {
	return reconciler{account: f.watched, log: slog.New(slog.NewTextHandler(f.t.Output(), nil))}
}

func (f *fixture) reconcile(args jobs.MediaReconcile) ReconcileReport {
	f.t.Helper()
	state, err := runSteps(f.t.Context(), f.reconciler().step, args, func([]byte) {})
	f.Check(err)
	r := &state.Result
	for _, l := range []List{r.Counted, r.Released, r.Removed, r.Indexed, r.Described, r.NoBlob, r.Projected, r.Rebuilt, r.PutBack, r.Recounted, r.HalfDeleted, r.Unused, r.Missing} {
		slices.Sort(l.Sample)
	}
	return *r
}

// mend reconciles every tenant, and then checks that nothing is left to do.
func (f *fixture) mend() ReconcileReport {
	f.t.Helper()
	report := f.reconcile(jobs.MediaReconcile{})
	f.readOnly(func() {
		if again := f.reconcile(jobs.MediaReconcile{}); again.Repairs() > 0 {
			f.t.Errorf("a second run found more to mend: %+v", again)
		}
	})
	return report
}

// readOnly fails the test if run writes anything, or reads a blob's bytes.
func (f *fixture) readOnly(run func()) {
	f.t.Helper()
	defer f.Proxy.Intercept(func(c *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
		if c.Writes() || c.Operation == proxy.GetBlob {
			f.t.Errorf("there was nothing to write or download, and yet: %s", c)
		}
		return forward()
	})()
	run()
}

// once runs do just before the first call that matches.
func (f *fixture) once(match func(*proxy.Call) bool, do func()) {
	var mu sync.Mutex
	done := false
	f.Proxy.Intercept(func(c *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
		mu.Lock()
		if !done && match(c) {
			done = true
			do()
		}
		mu.Unlock()
		return forward()
	})
	f.t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		if !done {
			f.t.Error("the call that the test waits for was never made")
		}
	})
}

// prune runs ledger.prune with the service's clock set ahead.
func (f *fixture) prune(ahead time.Duration) PruneReport {
	f.t.Helper()
	f.forgetWorkers()
	defer f.Proxy.Intercept(func(c *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
		reply := forward()
		if c.Operation == proxy.GetQueueMetadata {
			reply.Header.Set("Date", time.Now().Add(ahead).UTC().Format(http.TimeFormat))
		}
		return reply
	})()
	cfg := worker.Config{Account: f.watched, Queues: []string{jobs.DefaultQueue}, BulkQueue: jobs.BulkQueue}
	state, err := runSteps(f.t.Context(), newPruner(cfg, Config{CMS: true}).step, jobs.LedgerPrune{}, func([]byte) {})
	f.Check(err)
	state.Result.Horizon = time.Time{}
	state.Result.HistorySince = time.Time{}
	return state.Result
}

// forgetWorkers removes what the test's workers have recorded about themselves, which is no part of any expected count.
func (f *fixture) forgetWorkers() {
	f.t.Helper()
	for _, row := range f.Rows(ledger.Table, string(ledger.Replicas)) {
		f.commit(ledger.Table, row.Partition, storage.Delete(row))
	}
}

// run has a worker do the jobs.
func (f *fixture) run(all ...jobs.Args) {
	f.t.Helper()
	for _, args := range all {
		f.Send(args)
	}
	f.Drain()
	if letters := f.DeadLetters(); len(letters) > 0 {
		f.t.Fatalf("a job failed: %s", letters[0].Error)
	}
}

func (f *fixture) upload(paths ...string) {
	f.t.Helper()
	f.Check(parallel.Each(f.t.Context(), 8, len(paths), func(ctx context.Context, i int) error {
		return blobstore.Open(f.Storage, wire.MediaContainer).Write(ctx, paths[i], handlertest.PNG(4, 3), blobstore.Upload{})
	}))
}

// index uploads blobs and gives them rows.
func (f *fixture) index(paths ...string) {
	f.t.Helper()
	f.upload(paths...)
	f.Check(mediaindex.Open(f.Storage, tenant).Refresh(f.t.Context(), mediaindex.New, paths...))
}

func (f *fixture) blobs(container string) (names []string) {
	f.t.Helper()
	for blob, err := range blobstore.Open(f.Storage, container).List(f.t.Context(), blobstore.Listing{}) {
		f.Check(err)
		names = append(names, blob.Name)
	}
	return names
}

func (f *fixture) deleteBlob(container, name string) {
	f.t.Helper()
	f.Check(blobstore.Open(f.Storage, container).Delete(f.t.Context(), name, blobstore.If{}))
}

func (f *fixture) commit(table, partition string, writes ...storage.Write) {
	f.t.Helper()
	for chunk := range slices.Chunk(writes, storage.MaxTransactionRows) {
		_, err := f.Storage.Table(table).Partition(partition).Commit(f.t.Context(), chunk...)
		f.Check(err)
	}
}

// writePage writes an item as the application would.
func (f *fixture) writePage(id, body string) {
	f.t.Helper()
	f.Merge(collection.Table, "north:Page", id, storage.Props{"body": storage.String(body)})
}

func (f *fixture) deleteRow(table, partition, key string) {
	f.t.Helper()
	f.commit(table, partition, storage.Delete(f.Row(table, partition, key)))
}

func page(id string) jobs.Item { return jobs.Item{Tenant: tenant, Type: "Page", ID: id} }

func save(id, body string) jobs.Save {
	return jobs.Save{Item: page(id), Fields: jobs.Fields{"body": jsontext.Value(fmt.Sprintf("%q", body))}}
}

func blob(path string) jobs.Media { return jobs.Media{Tenant: tenant, Path: path} }

func (f *fixture) indexRow(path string) *storage.Row {
	f.t.Helper()
	return f.Row(mediaindex.IndexTable, mediaindex.IndexPartition(tenant), storage.Digest(path))
}

// mergeIndex changes an index row as the application would.
func (f *fixture) mergeIndex(path string, props storage.Props) {
	f.t.Helper()
	f.Merge(mediaindex.IndexTable, mediaindex.IndexPartition(tenant), storage.Digest(path), props)
}

// counts returns the refCount of each path, or -1 where there is no row.
func (f *fixture) counts(paths ...string) (counts []int64) {
	f.t.Helper()
	for _, path := range paths {
		if counts = append(counts, -1); f.indexRow(path) != nil {
			counts[len(counts)-1] = f.indexRow(path).Props.Int("refCount")
		}
	}
	return counts
}

func (f *fixture) total(path string) mediaindex.Total {
	f.t.Helper()
	return mediaindex.TotalOf(f.Row(ledger.Table, tenant, ledger.TotalKey(storage.Digest(path))))
}

// changeTotal is a job that commits to a total, and dies before it projects.
func (f *fixture) changeTotal(path string, change func(*mediaindex.Total)) {
	f.t.Helper()
	s := mediaindex.Open(f.Storage, tenant)
	f.Check(s.ReadTotals(f.t.Context(), storage.Digest(path)))
	total := s.Total(storage.Digest(path))
	total.Path = path
	change(&total)
	f.commit(ledger.Table, tenant, s.Put(total))
}

func (f *fixture) entry(id string) *storage.Row {
	f.t.Helper()
	return f.Row(ledger.Table, tenant, ledger.ItemKey("Page", id))
}

// change commits one change to a page.
func (f *fixture) change(account *storage.Account, change collection.Change) {
	f.t.Helper()
	_, err := collection.Open(account, page(change.ID).Collection()).Commit(f.t.Context(), []collection.Change{change})
	f.Check(err)
}

// interruptDelete is a worker that writes the tombstone of a page, and cannot remove its row.
func (f *fixture) interruptDelete(id string) {
	f.t.Helper()
	f.writePage(id, "To be deleted.")
	p := f.NewProxy()
	p.Intercept(func(c *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
		if c.Resource == collection.Table && c.Writes() {
			return c.FailOperation(0, 400, "InvalidInput")
		}
		return forward()
	})
	f.change(f.Connect(p), collection.Change{ID: id, Delete: collection.Rank{Version: jobs.At(time.Now().Add(time.Millisecond))}})
}
