package storage_test

import (
	"errors"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/internal/messaging"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/expect"
	"github.com/stokerhq/stoker/test/proxy"
	"github.com/stokerhq/stoker/test/rig"
)

func TestVerifyNamesWhatIsMissingAndCreateMakesOnlyThat(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	more := slices.Concat(storage.Tables("More"), storage.Queues("more"), storage.Containers("more"))
	whole := slices.Concat(schema(), more, more)

	err := f.account.Verify(ctx, whole)
	expect.ErrorIs(t, err, storage.ErrMissing)
	wantText(t, err, ": table More, queue more, container more; run `stoker setup`")

	expect.Equal(t, "created", expect.Must(f.account.Create(ctx, whole))(t), more)
	expect.Equal(t, "created again", expect.Must(f.account.Create(ctx, whole))(t), nil)
	expect.NoError(t, f.account.Verify(ctx, whole))
	_, err = f.account.LastError()
	expect.NoError(t, err)
}

func TestCreateSucceedsWhenAnotherReplicaWasFirst(t *testing.T) {
	r := rig.New(t)
	r.Proxy.Intercept(func(c *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
		if c.Writes() {
			forward()
		}
		return forward()
	})
	a := rig.Open(t, storage.Config{ConnectionString: r.ConnectionString()})
	expect.Must(a.Create(t.Context(), schema()))(t)
	expect.NoError(t, a.Verify(t.Context(), schema()))
}

func TestANameThatTheServiceWouldRefuseIsNotSent(t *testing.T) {
	f := setUp(t)
	for _, r := range slices.Concat(storage.Tables("a-b", "ab", "1ab", "tables"), storage.Queues("Jobs", "a--b", "$web"), storage.Containers("a/b", "")) {
		wantText(t, errorOf(f.account.Create(t.Context(), storage.Schema{r})), "must be 3 to 63")
	}
	expect.Equal(t, "calls", f.Proxy.Stats().Calls, 0)
}

func TestBeingDeniedIsNotTakenForMissing(t *testing.T) {
	f := setUp(t)
	f.Proxy.SetOutage(proxy.Forbidden)
	err := f.account.Verify(t.Context(), schema())
	wantText(t, err, "stoker doctor")
	if errors.Is(err, storage.ErrMissing) {
		t.Errorf("%v counts as missing", err)
	}
}

func TestAMissingResourceIsNeverTakenForAMissingItem(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	p, row := f.account.Table("Absent").Partition("p"), &storage.Row{Key: "a"}
	absent := blobstore.Open(f.account, "absent")
	for name, err := range map[string]error{
		"find":               errorOf(p.Find(ctx, "a")),
		"insert":             errorOf(p.Commit(ctx, inserts("a")...)),
		"delete":             errorOf(p.Commit(ctx, storage.Delete(row))),
		"transaction":        errorOf(p.Commit(ctx, inserts("a", "b")...)),
		"delete transaction": errorOf(p.Commit(ctx, storage.Delete(row), storage.Put("b", row, nil))),
		"receive":            errorOf(messaging.Open(f.account, "absent").Receive(ctx, 1, 1)),
		"blob":               errorOf(absent.Find(ctx, "a")),
	} {
		if !errors.Is(err, storage.ErrMissing) || !errors.Is(err, storage.ErrUnavailable) || storage.Stale(err) {
			t.Errorf("%s: got %v, want a missing resource", name, err)
		}
	}
}

func TestAnAnswerFromSomethingOtherThanStorageSaysNothingOfTheItem(t *testing.T) {
	for _, status := range []int{http.StatusNotFound, http.StatusFound} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			f, ctx := setUp(t, impatient), t.Context()
			f.Proxy.Intercept(func(*proxy.Call, func() *proxy.Reply) *proxy.Reply {
				return &proxy.Reply{Status: status, Header: http.Header{}, Body: []byte("<html>A gateway</html>")}
			})
			expect.ErrorIs(t, errorOf(f.partition.Find(ctx, "a")), storage.ErrUnavailable)
			expect.ErrorIs(t, errorOf(f.files.Find(ctx, "a")), storage.ErrUnavailable)
			expect.ErrorIs(t, f.queue.Delete(ctx, &messaging.Message{ID: "a"}), storage.ErrUnavailable)
		})
	}
}

func TestCreateWaitsUntilADeletedNameIsFree(t *testing.T) {
	r := rig.New(t)
	for _, resource := range schema() {
		r.Proxy.Intercept(proxy.BeingDeleted(resource.Name, 500*time.Millisecond))
	}
	a := rig.Open(t, storage.Config{ConnectionString: r.ConnectionString()})
	expect.Equal(t, "created", expect.Must(a.Create(t.Context(), schema()))(t), schema())
	expect.NoError(t, a.Verify(t.Context(), schema()))
}
