package waiting_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/internal/messaging"
	"github.com/stokerhq/stoker/internal/waiting"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/proxy"
	"github.com/stokerhq/stoker/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

type fixture struct {
	*rig.Account
	t       *testing.T
	account *storage.Account
	store   *waiting.Store
}

func setup(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{Account: rig.New(t), t: t}
	var err error
	f.account, err = storage.Open(storage.Config{ConnectionString: f.ConnectionString()})
	f.check(err)
	t.Cleanup(f.account.Close)
	_, err = f.account.Create(t.Context(), append(waiting.Schema(), append(storage.Queues(jobs.DefaultQueue), storage.Containers(wire.PayloadContainer)...)...))
	f.check(err)
	f.store = waiting.New(f.account)
	return f
}

func (f *fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func job(tenant, id string, due time.Time, size int) *waiting.Job {
	return &waiting.Job{
		Queue: jobs.DefaultQueue, Tenant: tenant, Type: "test", Origin: wire.Origin{ID: id, Queued: time.Unix(1e9, 0)}, Due: due,
		Body: fmt.Appendf(nil, `{"id":%q,"type":"test","data":%q}`, id, strings.Repeat("é", size/2)),
	}
}

func (f *fixture) putMany(n int, due time.Time) {
	f.t.Helper()
	all := make([]*waiting.Job, n)
	for i := range all {
		all[i] = job(fmt.Sprint("tenant", i%7), fmt.Sprint(i), due, 100)
	}
	f.check(f.store.Put(f.t.Context(), all...))
}

func (f *fixture) collect(listed iter.Seq2[*waiting.Job, error]) (all []*waiting.Job) {
	f.t.Helper()
	for j, err := range listed {
		f.check(err)
		all = append(all, j)
	}
	return all
}

// received takes the visible messages, and counts their jobs by id.
func (f *fixture) received() map[string]int {
	f.t.Helper()
	counts := map[string]int{}
	for {
		messages, err := messaging.Open(f.account, jobs.DefaultQueue).Receive(f.t.Context(), messaging.MaxReceive, time.Hour)
		f.check(err)
		if len(messages) == 0 {
			return counts
		}
		for _, raw := range messages {
			m, err := wire.ParseMessage(raw.Text)
			f.check(err)
			if m.Note.Payload != "" {
				_, err = m.Load(f.t.Context(), f.account)
				f.check(err)
			}
			pack, err := wire.Unpack(m.Jobs)
			f.check(err)
			for _, e := range pack {
				counts[e.ID]++
			}
		}
	}
}

func (f *fixture) empty() bool {
	f.t.Helper()
	row, err := f.account.Table(waiting.Table).First(f.t.Context(), storage.Query{Filter: storage.Where("RowKey", storage.Above, "c:")})
	f.check(err)
	blobs, _, err := blobstore.Open(f.account, waiting.Container).Page(f.t.Context(), blobstore.Listing{}, "")
	f.check(err)
	return row == nil && len(blobs) == 0
}

func TestAJobIsFoundByItsTenantAndIDUntilItIsRemoved(t *testing.T) {
	f, ctx := setup(t), t.Context()
	due := time.Now().Add(time.Hour)
	large, elsewhere := job("north", "a/b'c", due, 2<<20), job("north", "small", due, 10)
	elsewhere.Queue = jobs.BulkQueue
	namesake := job("northern", "small", due, 10)
	for range 2 {
		f.check(f.store.Put(ctx, large, elsewhere, elsewhere, namesake))
	}
	for _, want := range []*waiting.Job{large, elsewhere} {
		found := f.collect(f.store.Find(ctx, "north", want.ID))
		if len(found) != 1 {
			t.Fatalf("found %d jobs with the id %q", len(found), want.ID)
		}
		f.check(f.store.Load(ctx, found[0]))
		if got := found[0]; string(got.Body) != string(want.Body) || got.Queue != want.Queue || got.Due.Before(due) {
			t.Errorf("%q came back with %d bytes, for %s, due at %s", want.ID, len(got.Body), got.Queue, got.Due)
		}
	}

	listed := f.collect(f.store.List(ctx, "north"))
	f.check(f.store.Remove(ctx, listed[0]))
	f.check(f.store.Remove(ctx, listed...))
	if err := f.store.Load(ctx, listed[0]); len(listed) != 2 || !errors.Is(err, storage.ErrNotFound) {
		t.Errorf("%d were listed, and loading one that was removed gives %v", len(listed), err)
	}
	f.check(f.store.Remove(ctx, f.collect(f.store.List(ctx, "northern"))...))
	if !f.empty() {
		t.Error("rows or blobs are left")
	}
}

func TestJobsThatAreNotDueCostOneCallHoweverManyTheyAre(t *testing.T) {
	f := setup(t)
	f.putMany(1200, time.Now().Add(time.Hour))
	f.Proxy.ResetStats()
	moved, err := f.store.EnqueueDue(t.Context(), jobs.DefaultQueue)
	f.check(err)
	if stats := f.Proxy.Stats(); moved != 0 || stats.Calls != 1 || stats.RowsTouched[waiting.Table] > 1 {
		t.Errorf("%d jobs moved, in %d calls that touched %d rows", moved, stats.Calls, stats.RowsTouched[waiting.Table])
	}
}

func TestReplicasEnqueueEachJobOnceAndInPacks(t *testing.T) {
	f := setup(t)
	const n = 1200
	f.putMany(n, time.Now().Add(-time.Hour))
	f.check(f.store.Put(t.Context(), job("north", "large", time.Now().Add(-time.Minute), 100_000)))
	var replicas sync.WaitGroup
	for range 3 {
		replicas.Go(func() {
			if _, err := f.store.EnqueueDue(t.Context(), jobs.DefaultQueue); err != nil {
				t.Error(err)
			}
		})
	}
	replicas.Wait()
	counts := f.received()
	for id, times := range counts {
		if times != 1 {
			t.Fatalf("job %s was enqueued %d times", id, times)
		}
	}
	if sent := f.Proxy.Stats().ByOperation[proxy.PutMessage]; len(counts) != n+1 || sent > n/50 || !f.empty() {
		t.Errorf("%d jobs came in %d messages; the store is empty: %v", len(counts), sent, f.empty())
	}
}

func TestNoJobIsLostWhereverItsReplicaDies(t *testing.T) {
	t.Parallel()
	for _, dies := range []proxy.Operation{proxy.PutMessage, proxy.Transaction} {
		t.Run(string(dies), func(t *testing.T) {
			f := setup(t)
			f.putMany(120, time.Now().Add(-time.Hour))
			ctx, kill := context.WithCancel(t.Context())
			restore := f.Proxy.Intercept(func(c *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
				if c.Operation == dies {
					kill()
					return nil
				}
				return forward()
			})
			if _, err := f.store.EnqueueDue(ctx, jobs.DefaultQueue); err == nil {
				t.Fatal("it lived")
			}
			restore()
			rig.Eventually(t, "another replica to take over", func() bool {
				_, err := f.store.EnqueueDue(t.Context(), jobs.DefaultQueue)
				f.check(err)
				return f.empty()
			})
			if n := len(f.received()); n != 120 {
				t.Errorf("%d jobs were enqueued", n)
			}
		})
	}
}

func TestALargeJobThatCannotBeReadStaysAndHoldsUpNoOther(t *testing.T) {
	f := setup(t)
	f.check(f.store.Put(t.Context(), job("north", "large", time.Now().Add(-2*time.Hour), 20_000)))
	f.putMany(600, time.Now().Add(-time.Hour))
	f.Proxy.Intercept(func(c *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
		if c.Service == proxy.Blob {
			return c.Fail(http.StatusForbidden, "AuthorizationFailure")
		}
		return forward()
	})
	moved, err := f.store.EnqueueDue(t.Context(), jobs.DefaultQueue)
	if left := f.collect(f.store.List(t.Context(), "north")); moved != 600 || len(left) != 1 || !errors.Is(err, storage.ErrUnavailable) {
		t.Errorf("%d moved and %d stayed: %v", moved, len(left), err)
	}
}

func TestAJobThatIsStoredAgainWhileItIsEnqueuedStays(t *testing.T) {
	f := setup(t)
	again := job("north", "again", time.Now().Add(-time.Hour), 20_000)
	f.check(f.store.Put(t.Context(), again, job("north", "other", again.Due, 10)))
	hold := f.Proxy.HoldBefore(func(c *proxy.Call) bool { return c.Operation == proxy.Transaction })
	ended := make(chan error, 1)
	go func() {
		_, err := f.store.EnqueueDue(t.Context(), jobs.DefaultQueue)
		ended <- err
	}()
	rig.Eventually(t, "the rows to be about to go", hold.Reached)
	f.check(f.store.Put(t.Context(), again))
	hold.Release()
	f.check(<-ended)

	left := f.collect(f.store.List(t.Context(), "north"))
	if len(left) != 1 || left[0].ID != "again" {
		t.Fatalf("%d jobs are left", len(left))
	}
	f.check(f.store.Load(t.Context(), left[0]))
}

func TestARemovalThatIsCutShortLeavesNoJobHalfStored(t *testing.T) {
	f := setup(t)
	due := time.Now().Add(time.Hour)
	gone, kept := job("north", "gone", due, 10), job("north", "kept", due, 10)
	f.check(f.store.Put(t.Context(), gone, kept))
	f.check(f.store.Remove(t.Context(), gone))

	// The job that is gone fails the first transaction, so the rows are deleted job by job.
	ctx, kill := context.WithCancel(t.Context())
	restore := f.Proxy.Intercept(func(c *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
		reply := forward()
		if c.Writes() && len(c.RowKeys) <= 2 {
			kill()
		}
		return reply
	})
	if err := f.store.Remove(ctx, kept, gone); err == nil {
		t.Fatal("it lived")
	}
	restore()
	if left := f.collect(f.store.List(t.Context(), "north")); len(left) != 0 {
		t.Errorf("%s is still listed", left[0].ID)
	}
}

func TestAJobThatIsPausedWhileOthersAreResumedIsNotForgotten(t *testing.T) {
	f, ctx := setup(t), t.Context()
	paused := func(id string) *waiting.Job {
		j := job("north", id, time.Now().Add(-time.Hour), 10)
		j.Pause = "north:"
		return j
	}
	f.check(f.store.Put(ctx, paused("first")))
	hold := f.Proxy.HoldBefore(func(c *proxy.Call) bool { return c.Operation == proxy.PutMessage })
	ended := make(chan error, 1)
	go func() {
		_, err := f.store.EnqueuePaused(ctx, jobs.DefaultQueue, "north:")
		ended <- err
	}()
	rig.Eventually(t, "the first job to be about to be sent", hold.Reached)
	f.check(f.store.Put(ctx, paused("second")))
	hold.Release()
	f.check(<-ended)

	for _, wantPauses := range []int{1, 0} {
		front, err := f.store.Front(ctx, jobs.DefaultQueue)
		f.check(err)
		if len(front.Pauses) != wantPauses {
			t.Fatalf("the front names the pauses %q, want %d", front.Pauses, wantPauses)
		}
		_, err = f.store.EnqueuePaused(ctx, jobs.DefaultQueue, "north:")
		f.check(err)
	}
	if got := f.received(); got["first"] != 1 || got["second"] != 1 {
		t.Errorf("the queue got %v", got)
	}
}
