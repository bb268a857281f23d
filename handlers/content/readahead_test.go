package content_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stokerhq/stoker/internal/collection"
	"github.com/stokerhq/stoker/internal/handlertest"
	"github.com/stokerhq/stoker/internal/readahead"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/test/proxy"
	"github.com/stokerhq/stoker/worker"
)

// fillWith saves n items, and returns their ids in no order.
func (g *gallery) fillWith(n int) []string {
	ids := make([]string, n)
	for i, number := range rand.New(rand.NewPCG(1, 2)).Perm(n) {
		ids[i] = fmt.Sprintf("item_%04d", number)
	}
	g.run(g.savesOf(-2, ids)...)
	g.Storage = g.Connect(g.Proxy) // From here on, calls are counted.
	return ids
}

func (g *gallery) savesOf(minute int, ids []string) []worker.Job {
	batch := make([]worker.Job, len(ids))
	for i, id := range ids {
		batch[i] = g.save(minute, id, fmt.Sprint("minute ", minute))
	}
	return batch
}

// runAhead handles one batch as a worker does that expects more, and returns the verdicts.
func (g *gallery) runAhead(cache *readahead.Cache, upcoming int, batch ...worker.Job) string {
	g.t.Helper()
	outcomes, err := g.store(g.Storage).Handle(readahead.With(g.t.Context(), cache, upcoming), batch)
	g.Check(err)
	var verdicts []string
	for _, o := range outcomes {
		verdicts = append(verdicts, handlertest.Verdict(o))
	}
	return strings.Join(slices.Compact(verdicts), " ")
}

func TestUpdatesInNoOrderShareTheirReads(t *testing.T) {
	const items, batch = 600, 50
	g, cache := newGallery(t), readahead.NewCache()
	ids := g.fillWith(items)
	for done := 0; done < items; done += batch {
		if got := g.runAhead(cache, items-done-batch, g.savesOf(2, ids[done:][:batch])...); got != "applied" {
			t.Fatalf("the outcomes are %q", got)
		}
	}
	stats := g.Proxy.Stats()
	if stats.Calls == 0 || stats.Calls > items*15/100 || stats.RowsTouched[collection.Table] > items*22/10 {
		t.Errorf("%d updates took %d calls and touched %d rows", items, stats.Calls, stats.RowsTouched[collection.Table])
	}
}

func TestDeletesInNoOrderShareTheirReads(t *testing.T) {
	const items, batch = 600, 150
	g := newGallery(t)
	for ids := range slices.Chunk(g.fillWith(items), batch) {
		var deletes []worker.Job
		for _, id := range ids {
			deletes = append(deletes, g.delete(2, id))
		}
		if got := g.runAhead(readahead.NewCache(), 0, deletes...); got != "applied" {
			t.Fatalf("the outcomes are %q", got)
		}
	}
	if calls := g.Proxy.Stats().Calls; calls > items/4 {
		t.Errorf("%d deletes took %d calls", items, calls)
	}
}

func TestAFewUpdatesAmongManyRowsDoNotScanThem(t *testing.T) {
	const items, batch = 1000, 20
	g := newGallery(t)
	ids := g.fillWith(items)
	slices.Sort(ids)
	var few []string
	for neighbours := range slices.Chunk(ids, items/batch) {
		few = append(few, neighbours[0])
	}
	g.runAhead(readahead.NewCache(), 0, g.savesOf(2, few)...)
	if rows := g.Proxy.Stats().RowsTouched[collection.Table]; rows < 2*batch || rows > items/8 {
		t.Errorf("%d updates touched %d rows", batch, rows)
	}
}

func TestARowThatWasReadAheadAndHasChangedDecidesNothing(t *testing.T) {
	g, cache := newGallery(t), readahead.NewCache()
	g.fillWith(9)
	g.runAhead(cache, 0, g.savesOf(2, []string{"item_0000", "item_0001", "item_0002", "item_0008"})...)
	if reads := g.Proxy.Stats().ByOperation[proxy.QueryEntities]; reads != 1 {
		t.Fatalf("the first batch read %d pages, want 1", reads)
	}

	// Another replica changes the rows that the cache holds.
	etag := g.expect("applied", g.save(3, "item_0003", "other")).ETag
	g.expect("applied applied applied", g.save(9, "item_0004", "latest"), g.delete(3, "item_0005"),
		g.job(3, jobs.Patch{Item: g.item("item_0006"), Set: jobs.Fields{"year": 1900}}))
	g.expect("applied", g.delete(9, "item_0007"))

	for id, c := range map[string]struct {
		job           worker.Job
		verdict, data string
	}{
		"item_0003": {g.saveIf(etag, 4, "item_0003", "matched"), "applied", `{"title":"matched"}`},
		"item_0004": {g.save(4, "item_0004", "late"), "superseded", `{"title":"latest"}`},
		"item_0005": {g.job(4, jobs.Save{Item: g.item("item_0005"), Fields: titled("new"), IfNoneMatch: condition("*")}), "applied", `{"title":"new"}`},
		"item_0006": {g.job(4, jobs.Patch{Item: g.item("item_0006"), Set: titled("both")}), "applied", `{"title":"both","year":1900}`},
		"item_0007": {g.save(4, "item_0007", "deleted"), "superseded", ""},
	} {
		verdict := g.runAhead(cache, 0, c.job)
		if data := g.data(id); verdict != c.verdict || data != c.data {
			t.Errorf("%s: the job is %s and left %s, want %s and %s", id, verdict, data, c.verdict, c.data)
		}
	}
}
