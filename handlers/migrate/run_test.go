package migrate

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/internal/collection"
	"github.com/stokerhq/stoker/internal/handlertest"
	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/internal/messaging"
	"github.com/stokerhq/stoker/internal/migration"
	"github.com/stokerhq/stoker/internal/status"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/proxy"
)

func TestABadItemFailsAloneAndTheWorkerCarriesOn(t *testing.T) {
	f := newFixture(t)
	f.seed(north, 10, counter)
	f.save(jobs.Item{Tenant: north, Type: "Hero", ID: "taken"}, jobs.Fields{"mine": true})
	want := f.content()
	run := f.migrate(f.script(`switch (item.fields.n) { case 0: throw new Error("no");
		case 1: for (;;) {}
		case 2: "x".repeat(2 ** 30).length; break;
		case 3: return { fields: { "og:image": 1 } };
		case 4: return { fields: { text: "x".repeat(40000) } };
		case 5: return { create: [{ type: "Hero", id: "free", fields: {} }, { type: "Hero", id: "taken", fields: {} }] };
		case 6: return { create: [{ type: "Hero", id: "a/b", fields: {} }] };
		case 7: case 8: return { create: [{ type: "Hero", id: "once", fields: {} }] };
		} ` + addOne))
	f.want(run, Done, Counts{Changed: 2, Created: 1, Failed: 8})
	failures := f.log(run.ID, Failed)
	for i, cause := range map[int]string{
		0: "m.ts:3: Error: no", 1: "over 1s of processor time", 2: "128 MiB", 3: `"og:image"`, 4: `"text" is 40000`,
		5: `Hero "taken": another item`, 6: "a/b", 8: `Hero "once": another item`,
	} {
		if got := failures["north "+pageID(i)]; !strings.Contains(got, cause) {
			t.Errorf("page %d failed with %q, want %q", i, got, cause)
		}
	}
	want["north:Page "+pageID(9)], want["north:Hero once"] = counter(10), storage.Props{}
	same(t, "the rows", want, f.content())
	same(t, "dead letters", 0, len(f.DeadLetters()))
}

func TestCreatedItemsAreNotMigratedByTheSameRun(t *testing.T) {
	f := newFixture(t)
	f.seed(north, 60, counter)
	run := f.migrate(f.script(`return { create: [{ type: "Page", id: "z" + item.id, fields: item.fields }] }`))
	f.want(run, Done, Counts{Changed: 60, Created: 60})
	same(t, "rows", 120, len(f.content()))
}

func TestASecondRunReplacesWhatTheSameScriptCreated(t *testing.T) {
	f := newFixture(t)
	item, hero, script := pageItem(north, "a"), jobs.Item{Tenant: north, Type: "Hero", ID: "hero_a"}, f.load(heroFile)
	f.edit(time.Now().Add(-time.Hour), jobs.Save{Item: item, Fields: jobs.Fields{"heroTitle": "first"}})
	f.migrate(script)
	f.edit(time.Now().Add(-time.Minute), jobs.Save{Item: item, Fields: jobs.Fields{"heroTitle": "queued"}})
	before := f.content()
	again := f.migrate(script)
	f.want(again, Done, Counts{Changed: 1, Created: 1})
	same(t, "the hero's title", "queued", f.row(hero).Props["title"].Text())
	f.undo(again.ID)
	same(t, "after undo", before, f.content())

	f.save(hero, jobs.Fields{"title": "an editor's"})
	f.want(f.migrate(script), Done, Counts{Failed: 1})
	same(t, "the hero's title", "an editor's", f.row(hero).Props["title"].Text())
}

func TestADeletedItemYieldsToAQueuedSaveButNotToARepeat(t *testing.T) {
	f := newFixture(t)
	first := jobs.Save{Item: pageItem(north, "a"), Fields: jobs.Fields{"n": 1}}
	send := func() {
		f.Send(first, jobs.WithID("first"), jobs.WithTime(time.Now().Add(-time.Hour).Truncate(24*time.Hour)))
	}
	send()
	f.Drain()
	run := f.migrate(f.script(`return { delete: true }`))
	send()
	f.Drain()
	same(t, "rows after a repeat", 0, len(f.content()))
	f.edit(time.Now().Add(-time.Minute), jobs.Save{Item: first.Item, Fields: jobs.Fields{"n": 2}})
	f.want(f.undo(run.ID), Undone, Counts{Deleted: 1, Kept: 1})
	same(t, "the row", map[string]storage.Props{"north:Page a": counter(2)}, f.content())
}

func TestUndoKeepsAndListsWhatWasEditedSince(t *testing.T) {
	f := newFixture(t)
	f.seed(north, 5, func(int) storage.Props { return storage.Props{"heroTitle": storage.String("t")} })
	old := f.content()
	run := f.migrate(f.load(heroFile))
	f.save(pageItem(north, pageID(0)), jobs.Fields{"hero": "hero_" + pageID(0), "n": 1})
	f.Merge(collection.Table, "north:Page", pageID(1), counter(1))
	f.save(jobs.Item{Tenant: north, Type: "Hero", ID: "hero_" + pageID(2)}, jobs.Fields{"title": "new"})
	f.edit(time.Now(), jobs.Delete{Item: pageItem(north, pageID(3))})
	want := f.content()
	for _, i := range []int{2, 4} {
		want["north:Page "+pageID(i)] = old["north:Page "+pageID(i)]
	}
	delete(want, "north:Hero hero_"+pageID(4))

	f.want(f.undo(run.ID), Undone, Counts{Changed: 5, Created: 5, Restored: 3, Kept: 7})
	same(t, "the rows", want, f.content())
	edited, along := errEdited.Error(), errSourceKept.Error()
	same(t, "the kept rows", map[string]string{
		"north p000000": edited, "north p000001": edited, "north hero_p000002": edited, "north p000003": edited,
		"north hero_p000000": along, "north hero_p000001": along, "north hero_p000003": along,
	}, f.log(run.ID, Kept))
	f.want(f.undo(run.ID), Undone, Counts{Changed: 5, Created: 5, Restored: 3, Kept: 7})
}

func TestUndoNamesALaterRunAndWorksOnceThatIsUndone(t *testing.T) {
	f := newFixture(t)
	f.seed(north, 30, counter) // two chunks
	want := f.content()
	first := f.migrate(f.script(`if (item.fields.n === 29) return { delete: true };
		return { fields: { m: item.fields.n }, create: [{ type: "Hero", id: item.id, fields: {} }] }`))
	second := f.migrate(f.script(`if (item.fields.m > 0) return { fields: { k: item.fields.m } }`))
	counts := Counts{Changed: 29, Deleted: 1, Created: 29, Restored: 3, Kept: 56}
	for range 2 {
		f.want(f.undo(first.ID), Undone, counts)
	}
	var reasons []string
	for e, err := range f.store.Log(t.Context(), first.ID) {
		f.Check(err)
		if e.Outcome == Kept && e.Type == "Page" {
			reasons = append(reasons, e.Error)
		}
	}
	same(t, "the reasons", slices.Repeat([]string{errLaterRun(second.ID).Error()}, 28), reasons)

	// A restored item that has since gone must not come back, even with no tombstone to show for it.
	_, err := f.Storage.Table(collection.Table).Partition("north:Page").Commit(t.Context(), storage.Delete(f.row(pageItem(north, pageID(29)))))
	f.Check(err)
	delete(want, "north:Page "+pageID(29))

	f.undo(second.ID)
	counts.Restored, counts.Kept = 59, 0
	f.want(f.undo(first.ID), Undone, counts)
	same(t, "the rows", want, f.content())
	same(t, "the kept rows", map[string]string{}, f.log(first.ID, Kept))
}

func TestRowsPutBackFromABackupAreMigratedAndUndoneLikeAnyOther(t *testing.T) {
	f := newFixture(t)
	for i := range 3 {
		item := pageItem(north, pageID(i))
		f.save(item, jobs.Fields{"n": i})
		backup := f.row(item)
		f.edit(time.Now(), jobs.Delete{Item: item})
		_, err := f.Storage.Table(collection.Table).Partition("north:Page").Commit(t.Context(), storage.Insert(item.ID, backup.Props))
		f.Check(err)
	}
	before := f.content()
	run := f.migrate(f.script(`if (item.fields.n === 1) return { delete: true };
		if (item.fields.n === 2) return { create: [{ type: "Page", id: "p000000", fields: {} }] }; ` + addOne))
	f.want(run, Done, Counts{Changed: 1, Deleted: 1, Failed: 1})
	same(t, "the rows", map[string]storage.Props{"north:Page p000000": counter(1), "north:Page p000002": counter(2)}, f.content())
	f.want(f.undo(run.ID), Undone, Counts{Changed: 1, Deleted: 1, Failed: 1, Restored: 2})
	same(t, "after undo", before, f.content())
}

func TestACancelledRunStopsAndCanBeUndone(t *testing.T) {
	f := newFixture(t)
	f.seed(north, 80, counter)
	before, id := f.content(), f.start(f.script(addOne), north)
	_, err := f.step(t.Context(), f.Storage, batch{Run: id, Tenant: north}, new(position))
	f.Check(err)
	f.Check(f.store.Cancel(t.Context(), id))
	same(t, "the state", stopping, f.run(id).State)
	f.Drain()
	f.want(f.run(id), Cancelled, Counts{Changed: firstChunk})
	f.want(f.undo(id), Undone, Counts{Changed: firstChunk, Restored: firstChunk})
	same(t, "the rows", before, f.content())
}

func TestUndoStopsARunThatIsGoing(t *testing.T) {
	f := newFixture(t)
	f.seed(north, 200, counter)
	before, id := f.content(), f.start(f.script(addOne), north)
	hold := f.Proxy.HoldBefore(func(c *proxy.Call) bool { return c.Resource == collection.Table && c.Writes() })
	slow := make(chan error, 1)
	client := f.Connect(f.Proxy)
	go func() { slow <- f.work(batch{Run: id, Tenant: north})(t.Context(), client) }()
	awaitHold(t, hold)
	f.want(f.undo(id), Undone, Counts{Changed: firstChunk, Restored: firstChunk})
	hold.Release()
	f.Check(<-slow)
	f.want(f.run(id), Undone, Counts{Changed: firstChunk, Restored: firstChunk})
	same(t, "the rows", before, f.content())
}

func TestARunInWhichNearlyEverythingFailsStopsEarly(t *testing.T) {
	f := newFixture(t)
	f.seed(north, 400, counter)
	before, script := f.content(), f.script(`if (item.fields.n % 20) throw "no"; `+addOne)
	run := f.migrate(script)
	if run.State != Stopped || run.Seen() > 200 || run.Changed == 0 {
		t.Errorf("the run is %+v", run)
	}
	same(t, "the state after undo", Undone, f.undo(run.ID).State)
	same(t, "the rows", before, f.content())
	if _, complete, err := f.store.DryRun(t.Context(), script, []string{north}, func([]Event, Counts) error { return nil }); complete || err != nil {
		t.Errorf("the dry run is complete, or failed: %v", err)
	}
}

func TestAnInterruptedStartChangesNothingAndDoesNotHang(t *testing.T) {
	f := newFixture(t)
	f.seed(north, 1, counter)
	before := f.etags()
	ctx, interrupt := context.WithCancel(t.Context())
	var sent atomic.Int64
	f.Proxy.Intercept(func(c *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
		if c.Operation == proxy.PutMessage && sent.Add(1) > 1 {
			return nil
		}
		reply := forward()
		if c.Operation == proxy.PutMessage {
			interrupt()
		}
		return reply
	})
	if _, err := NewStore(f.Connect(f.Proxy)).Start(ctx, jobs.BulkQueue, f.script(addOne), []string{north, "south"}); err == nil {
		t.Fatal("the start was not interrupted")
	}
	var id string
	for blob, err := range f.store.blobs.List(t.Context(), blobstore.Listing{Prefix: "runs/"}) {
		f.Check(err)
		id = strings.Split(blob.Name, "/")[1]
	}
	b := batch{Run: id, Tenant: north}
	if done, err := f.handler.step(t.Context(), handlertest.Job(time.Now(), b), b, new(position)); done && err == nil {
		t.Error("a young message was dropped")
	}
	if done, err := f.handler.step(t.Context(), handlertest.Job(time.Now().Add(-sendTime), b), b, new(position)); !done || err != nil {
		t.Errorf("an old message was kept: %v", err)
	}
	f.Drain()
	f.want(f.run(id), abandoned, Counts{})
	same(t, "the ETags", before, f.etags())
}

func TestARunOutlivesItsCheckpointsAndLostMessages(t *testing.T) {
	f := newFixture(t)
	f.seed(north, 30, counter)
	f.seed("south", 5, counter)
	before, id := f.content(), f.start(f.script(addOne), north, "south", north)
	queue := messaging.Open(f.Storage, jobs.BulkQueue)
	messages, err := queue.Receive(t.Context(), 32, time.Minute)
	f.Check(err)
	same(t, "messages", 2, len(messages))
	for _, m := range messages {
		f.Check(queue.Delete(t.Context(), m))
	}
	f.Check(f.store.Resume(t.Context(), jobs.BulkQueue, id))
	f.Drain()
	for _, row := range f.Rows(ledger.Table, "") {
		if ledger.SystemFamily(row.Partition).IsTransient() {
			_, err := ledger.Open(f.Storage).Partition(row.Partition).Commit(t.Context(), storage.Delete(row))
			f.Check(err)
		}
	}
	runs, err := f.store.Runs(t.Context(), 5)
	f.Check(err)
	f.want(runs[0], Done, Counts{Changed: 35})
	f.undo(id)
	same(t, "the rows", before, f.content())
}

func TestARunRefusesAScriptThatWasChanged(t *testing.T) {
	f := newFixture(t)
	f.seed(north, 1, counter)
	script := f.script(addOne)
	id := f.start(script, north)
	f.Check(f.store.blobs.Write(t.Context(), scriptName(script.Hash), []byte(f.script(`return { delete: true }`).code), blobstore.Upload{}))
	f.Drain()
	same(t, "dead letters", 1, len(f.DeadLetters()))
	f.want(f.run(id), running, Counts{})
	f.Check(f.store.Cancel(t.Context(), id))
	f.Check(f.store.Resume(t.Context(), jobs.BulkQueue, id))
	f.Drain()
	f.want(f.run(id), Cancelled, Counts{})
}

func TestAnUnknownRunIsAnError(t *testing.T) {
	f := newFixture(t)
	for _, id := range []string{"20270101-100000-aaaaaa", "../x", "' or ''='", ""} {
		_, err := f.store.Run(t.Context(), id)
		for _, err := range []error{err, f.store.Cancel(t.Context(), id), f.store.Undo(t.Context(), jobs.BulkQueue, id)} {
			if !errors.Is(err, errNoRun) {
				t.Errorf("%q: got %v", id, err)
			}
		}
	}
}

func TestADryRunWritesNothingAndForetellsTheRun(t *testing.T) {
	f := newFixture(t)
	f.seed(north, 40, counter)
	script := f.script(`const { n } = item.fields; if (n % 3 === 1) return; if (n === 2) return { delete: true };
		return { fields: { m: n }, create: [{ type: "A", id: "a" + n % 30, fields: { n } }] }`)
	var foretold, logged []Event
	counts, _, err := NewStore(f.Connect(f.Proxy)).DryRun(t.Context(), script, []string{north}, func(page []Event, _ Counts) error {
		foretold = append(foretold, page...)
		return nil
	})
	f.Check(err)
	stats := f.Proxy.Stats()
	same(t, "calls that were not reads", 0, stats.Calls-stats.ByOperation[proxy.QueryEntities]-stats.ByOperation[proxy.GetEntity])
	run := f.migrate(script)
	f.want(run, Done, counts)
	for e, err := range f.store.Log(t.Context(), run.ID) {
		f.Check(err)
		logged = append(logged, e)
	}
	same(t, "the log", foretold, logged)
	same(t, "the counts", Counts{Changed: 20, Created: 20, Deleted: 1, Unchanged: 13, Failed: 6}, counts)
}

func TestFindingTenantsReadsOneRowOfEachPartition(t *testing.T) {
	f := newFixture(t)
	f.seed(north, 100, counter)
	f.seed("o'brien", 100, counter)
	f.save(jobs.Item{Tenant: "other", Type: "Pages", ID: "a"}, jobs.Fields{})
	tenants, err := NewStore(f.Connect(f.Proxy)).Tenants(t.Context(), "Page")
	f.Check(err)
	same(t, "the tenants", []string{north, "o'brien"}, tenants)
	same(t, "rows read", 3, f.Proxy.Stats().RowsRead[collection.Table])
}

func TestTheMetricCountsAnItemOnceHoweverOftenItsChunkRuns(t *testing.T) {
	f := newFixture(t)
	f.seed(north, 30, counter)
	b := batch{Run: f.start(f.script(`if (item.fields.n < 4) return; `+addOne), north), Tenant: north}
	stale := new(position)
	_, err := f.step(t.Context(), f.Storage, b, stale)
	f.Check(err)
	f.finish(b)
	_, err = f.step(t.Context(), f.Storage, b, stale)
	f.Check(err)
	same(t, "the stale worker's counts", Counts{Changed: 26, Unchanged: 4}, stale.Counts)
	for outcome, n := range stale.byOutcome() {
		same(t, string(outcome), float64(n), testutil.ToFloat64(f.handler.items.WithLabelValues(string(outcome))))
	}
}

func TestOnlyEditorsOfTheTenantSlowARun(t *testing.T) {
	activity := status.Activity{Tenants: []status.TenantActivity{{Tenant: north, Jobs: 900}, {Tenant: "south", Jobs: 1}}}
	p := newPace(func() status.Activity { return activity })
	same(t, "after jobs from before the run", false, p.editing(north, false))
	activity.Tenants[1].Jobs++
	same(t, "after another tenant's job", false, p.editing(north, false))
	activity.Tenants[0].Jobs++
	same(t, "after the tenant's job", true, p.editing(north, false))
	same(t, "a moment later", true, p.editing(north, false))
	same(t, "after a row was edited under the run", true, p.editing("south", true))
}

func TestARunsSizeIsTheItemsOfItsTypeInItsTenants(t *testing.T) {
	f := newFixture(t)
	for tenant, n := range map[string]int{north: 3, "south": 4, "east": 5} {
		f.seed(tenant, n, counter)
	}
	f.save(jobs.Item{Tenant: north, Type: "Hero", ID: "h"}, jobs.Fields{"n": 0})
	size, err := migration.Size(t.Context(), f.Storage, f.start(f.script(addOne), north, "south", "empty"), "Page")
	f.Check(err)
	same(t, "the size", 7, size)
}
