package storage_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stokerhq/stoker/internal/column"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/expect"
	"github.com/stokerhq/stoker/test/proxy"
)

func TestFiltersSelectRows(t *testing.T) {
	f := setUp(t)
	fill(t, f.partition, "a", "b", "b'", "b'1", "b.", "b.1", "b0", "c", "é", "é1", "ê", "😀", "😀1", "😁", "\U0001F3FF1", "\uD7FF1", "\uE000")
	fill(t, f.table.Partition("q"), "b")
	for name, c := range map[string]struct {
		filter storage.Filter
		want   []string
	}{
		"range":                    {storage.Where("RowKey", storage.Above, "a").And(storage.Where("RowKey", storage.AtMost, "b'")), []string{"b", "b'"}},
		"apostrophe":               {storage.Prefix("RowKey", "b'"), []string{"b'", "b'1"}},
		"just below a slash":       {storage.Prefix("RowKey", "b."), []string{"b.", "b.1"}},
		"accent":                   {storage.Prefix("RowKey", "é"), []string{"é", "é1"}},
		"emoji":                    {storage.Prefix("RowKey", "😀"), []string{"😀", "😀1"}},
		"last low surrogate":       {storage.Prefix("RowKey", "\U0001F3FF"), []string{"\U0001F3FF1"}},
		"just below surrogates":    {storage.Prefix("RowKey", "\uD7FF"), []string{"\uD7FF1"}},
		"text that reads as OData": {storage.Where("RowKey", storage.Equal, "x' or RowKey ne '"), nil},
	} {
		rows := collect(t, f.table.Scan(t.Context(), storage.Query{Partition: "p", Filter: c.filter}))
		expect.Equal(t, name, keysOf(rows), c.want)
	}
}

func TestSelectKeepsKeysTimestampAndETag(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	expect.Must(f.partition.Commit(ctx, storage.Insert("a", storage.Props{"n": storage.Int(1 << 60), "other": storage.Int(2)})))(t)
	want := expect.Must(f.partition.Get(ctx, "a"))(t)

	want.Props = count(1 << 60)
	expect.Equal(t, "one property", expect.Must(f.table.First(ctx, storage.Query{Select: []string{"n", "absent"}}))(t), want)
	want.Props = storage.Props{}
	expect.Equal(t, "no property", expect.Must(f.table.First(ctx, storage.Query{Select: []string{}}))(t), want)
}

func TestEveryRowIsSeenOnceThroughEmptyPagesAndHalfContinuations(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	partitions := []string{"t:a", "t:café", "t:o''b", "t:z+ &"}
	var want []string
	for _, partition := range partitions {
		keys := []string{"50%25", "a", "café", "chef's-table", "o''b", "語"}
		fill(t, f.table.Partition(partition), keys...)
		want = append(want, keys...)
	}
	fill(t, f.table.Partition("u:a"), "other")

	f.Proxy.SetFaults(proxy.Faults{Seed: 1, EmptyPage: 0.4, HalfContinuation: 0.6})
	for size := 1; size <= 4; size++ {
		q := storage.Query{Filter: storage.Prefix("PartitionKey", "t:"), PageSize: size}
		expect.Equal(t, "rows", keysOf(collect(t, f.table.Scan(ctx, q))), want)
	}
	expect.Equal(t, "partitions", collect(t, f.table.Partitions(ctx, "t:")), partitions)
	if faults := f.Proxy.Stats().Faults; faults[proxy.EmptyPage] == 0 || faults[proxy.HalfContinuation] == 0 {
		t.Errorf("the scans met only %v", faults)
	}
}

func TestAPageThatIsCutShortIsReadAgain(t *testing.T) {
	f := setUp(t)
	fill(t, f.partition, "a", "b")
	f.once(proxy.QueryEntities, func(_ *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
		reply := forward()
		reply.Body = reply.Body[:len(reply.Body)-2]
		return reply
	})
	expect.Equal(t, "rows", keysOf(collect(t, f.table.Scan(t.Context(), storage.Query{}))), []string{"a", "b"})
	expect.Equal(t, "tries", f.calls(proxy.QueryEntities), 2)
}

func TestAScanThatFailsDoesNotLookFinished(t *testing.T) {
	f := setUp(t)
	f.Proxy.Intercept(failWith(http.StatusForbidden, "AuthorizationFailure"))
	expect.ErrorIs(t, errorOf(f.table.First(t.Context(), storage.Query{})), storage.ErrUnavailable)
	var last error
	for _, last = range f.table.Partitions(t.Context(), "") {
		continue
	}
	expect.ErrorIs(t, last, storage.ErrUnavailable)
}

func TestAPageOfLargeRowsIsCutToWhatMemoryAllows(t *testing.T) {
	f, keys := setUp(t), numbered(30)
	large := storage.Props{}
	column.SetLong(large, "text", strings.Repeat("x", 400_000))
	expect.NoError(t, f.direct(t).View().UpdateEach(t.Context(), keys, func(key string, _ *storage.Row) storage.Write {
		return storage.Insert(key, large)
	}))

	rows, next, err := f.table.Page(t.Context(), storage.Query{Partition: "p"}, storage.Cursor{})
	expect.NoError(t, err)
	if len(rows) == 0 || len(rows) > 20 || next.Done() {
		t.Errorf("the first page has %d rows of 400 kB, and the cursor %v", len(rows), next)
	}
	expect.Equal(t, "all rows", keysOf(collect(t, f.table.Scan(t.Context(), storage.Query{Partition: "p"}))), keys)
}
