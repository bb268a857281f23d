package migrate

import (
	"testing"
	"time"

	"github.com/stokerhq/stoker/internal/collection"
	"github.com/stokerhq/stoker/internal/history"
	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/internal/mediaindex"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/proxy"
)

// cost runs the hero migration on north's pages, and counts the worker's calls.
func (f *fixture) cost() proxy.Stats {
	f.t.Helper()
	b, p := batch{Run: f.start(f.load(heroFile), north), Tenant: north}, f.NewProxy()
	f.Check(f.work(b)(f.t.Context(), f.Connect(p)))
	return p.Stats()
}

func TestPagesWithoutPicturesCostOnlyTheirOwnRowsAndAFewCalls(t *testing.T) {
	const n = firstChunk + 200
	f := newFixture(t)
	f.seed(north, n, func(int) storage.Props { return storage.Props{"heroTitle": storage.String("t")} })
	stats := f.cost()
	same(t, "rows written", map[string]int{collection.Table: 2 * n, history.Table: n, ledger.Table: 1}, stats.RowsWritten)
	same(t, "content rows read", n, stats.RowsRead[collection.Table])
	same(t, "blobs read, of which the script is one", 1, stats.ByOperation[proxy.GetBlob])
	if stats.Calls > 25+3 { // The versions take a transaction for each hundred.
		t.Errorf("two steps took %d calls: %v", stats.Calls, stats.ByOperation)
	}
}

func TestAPictureThatMovesCostsFourRowsOfTheLedger(t *testing.T) {
	const n = firstChunk
	f := newFixture(t)
	image := f.picture(north, "sun")
	f.Drain()
	var saves []jobs.Args
	for i := range n {
		saves = append(saves, jobs.Save{Item: pageItem(north, pageID(i)), Fields: jobs.Fields{"heroTitle": "t", "heroImage": image}})
	}
	f.edit(time.Now(), saves...)
	// The picture's total and its index row go up and then down, and the tenant's end takes a row.
	want := map[string]int{collection.Table: 2 * n, history.Table: n, ledger.Table: 4*n + 2 + 1, mediaindex.IndexTable: 2}
	same(t, "rows written", want, f.cost().RowsWritten)
}
