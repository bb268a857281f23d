package storage_test

import (
	"net/http"
	"testing"

	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/expect"
	"github.com/stokerhq/stoker/test/proxy"
)

func TestATransactionReturnsItsETagsInOrder(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	p := f.partition
	fill(t, p, "put", "delete")
	etags := expect.Must(p.Commit(ctx,
		storage.Insert("insert", count(1)),
		storage.Delete(expect.Must(p.Get(ctx, "delete"))(t)),
		storage.Put("put", expect.Must(p.Get(ctx, "put"))(t), count(2)),
		storage.Upsert("upsert", count(3)),
	))(t)
	expect.Equal(t, "rows", f.counts(t), map[string]int64{"insert": 1, "put": 2, "upsert": 3})
	for i, key := range map[int]string{0: "insert", 2: "put", 3: "upsert"} {
		expect.Equal(t, "ETag of "+key, etags[i], expect.Must(p.Get(ctx, key))(t).ETag)
	}
}

func TestOneStaleRowFailsTheWholeTransaction(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	p := f.partition
	fill(t, p, "changed", "gone")
	changed, gone := expect.Must(p.Get(ctx, "changed"))(t), expect.Must(p.Get(ctx, "gone"))(t)
	expect.Must(p.Commit(ctx, storage.Upsert("changed", count(1)), storage.Delete(gone)))(t)

	for name, w := range map[string]storage.Write{
		"insert of a row that exists": storage.Insert("changed", count(9)),
		"put of a changed row":        storage.Put("changed", changed, count(9)),
		"put with no ETag":            storage.Put("changed", &storage.Row{Key: "changed"}, count(9)),
		"delete of a changed row":     storage.Delete(changed),
		"put of a missing row":        storage.Put("gone", gone, count(9)),
		"delete of a missing row":     storage.Delete(gone),
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := p.Commit(ctx, storage.Insert("before", nil), w, storage.Insert("after", nil)); !storage.Stale(err) {
				t.Errorf("got %v, want a stale row", err)
			}
			expect.Equal(t, "rows", f.counts(t), map[string]int64{"changed": 1})
		})
	}
}

func TestAFailureInsideA202IsRetried(t *testing.T) {
	for status, code := range map[int]string{http.StatusServiceUnavailable: "ServerBusy", http.StatusInternalServerError: "OperationTimedOut"} {
		t.Run(code, func(t *testing.T) {
			f := setUp(t)
			f.once(proxy.Transaction, func(c *proxy.Call, _ func() *proxy.Reply) *proxy.Reply { return c.FailOperation(1, status, code) })
			fill(t, f.partition, "a", "b")
			expect.Equal(t, "rows", f.counts(t), map[string]int64{"a": 0, "b": 0})
			expect.Equal(t, "tries", f.calls(proxy.Transaction), 2)
		})
	}
}

func TestAShort202IsALostReply(t *testing.T) {
	for name, kept := range map[string]float64{"empty": 0, "half": 0.5, "without its end": 0.99} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t)
			f.once(proxy.Transaction, func(_ *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
				reply := forward()
				reply.Body = reply.Body[:int(kept*float64(len(reply.Body)))]
				return reply
			})
			expect.ErrorIs(t, errorOf(f.partition.Commit(t.Context(), inserts("a", "b")...)), storage.ErrConflict)
			expect.Equal(t, "rows", f.counts(t), map[string]int64{"a": 0, "b": 0})
		})
	}
}

func TestWritesThatCannotBeATransactionAreRefusedUnsent(t *testing.T) {
	f := setUp(t)
	for name, writes := range map[string][]storage.Write{
		"too many":    inserts(numbered(storage.MaxTransactionRows + 1)...),
		"a row twice": inserts("a", "b", "a"),
	} {
		if _, err := f.partition.Commit(t.Context(), writes...); err == nil || storage.Stale(err) {
			t.Errorf("%s: got %v, want a refusal", name, err)
		}
	}
	expect.Equal(t, "calls", f.Proxy.Stats().Calls, 0)
}

func TestTheZeroWriteChangesNothing(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	expect.Equal(t, "ETags", expect.Must(f.partition.Commit(ctx, storage.Write{}))(t), []string{""})
	expect.Equal(t, "calls", f.Proxy.Stats().Calls, 0)

	etags := expect.Must(f.partition.Commit(ctx, storage.Write{}, storage.Insert("a", count(1)), storage.Write{}))(t)
	expect.Equal(t, "ETags", etags, []string{"", expect.Must(f.partition.Get(ctx, "a"))(t).ETag, ""})
}
