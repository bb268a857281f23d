package migrate

import (
	"strings"
	"testing"
	"time"

	"github.com/stokerhq/stoker/internal/collection"
	"github.com/stokerhq/stoker/internal/handlertest"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/test/proxy"
)

func ago(minutes int) time.Time { return time.Now().Add(-time.Duration(minutes) * time.Minute) }

// lateBatch is the message that a worker sends after it has applied a write to the item "a".
func lateBatch(b batch, made time.Time) batch {
	b.Late = []collection.Applied{{ID: "a", Made: made}}
	return b
}

// revert undoes a run for one tenant, without the queue.
func (f *fixture) revert(b batch) Run {
	f.t.Helper()
	f.Check(f.store.Undo(f.t.Context(), jobs.BulkQueue, b.Run))
	f.finish(batch{Run: b.Run, Tenant: b.Tenant, Undo: true})
	return f.run(b.Run)
}

func TestLateWritesOfEveryKindAreMigratedOnceAfterTheRunIsDone(t *testing.T) {
	f := newFixture(t)
	for _, id := range []string{"saved", "patched", "emptied", "fresh", "restored"} {
		f.edit(ago(60), jobs.Save{Item: pageItem(north, id), Fields: jobs.Fields{"heroTitle": "first", "n": 1}})
	}
	f.edit(ago(60), jobs.Save{Item: pageItem(north, "plain"), Fields: jobs.Fields{"n": 1}})
	f.edit(ago(50), jobs.Delete{Item: pageItem(north, "restored")})
	run := f.migrate(f.script(`const { heroTitle, n, ...rest } = item.fields; if (!heroTitle) return;
		return { fields: { ...rest, n: n + 1, hero: "h_" + item.id }, create: [{ type: "Hero", id: "h_" + item.id, fields: { title: heroTitle } }] }`))
	f.want(run, Done, Counts{Changed: 4, Created: 4, Unchanged: 1})

	old := jobs.Fields{"heroTitle": "late", "n": 10}
	made := ago(1)
	now := time.Now()
	want := map[string]string{"emptied.n": "10", "fresh.heroTitle": "late", "fresh.n": "10", "h_fresh.title": "first"}
	for _, id := range []string{"saved", "patched", "plain", "new", "restored"} {
		want[id+".hero"], want[id+".n"], want["h_"+id+".title"] = "h_"+id, "11", "late"
	}
	want["patched.n"], want["restored.n"], want["h_restored.title"] = "2", "2", "first"
	var etags []string
	for delivery := range 2 {
		for id, args := range map[string]jobs.Args{
			"a": jobs.Save{Item: pageItem(north, "saved"), Fields: old},
			"b": jobs.Save{Item: pageItem(north, "plain"), Fields: old},
			"c": jobs.Save{Item: pageItem(north, "new"), Fields: old},
			"d": jobs.Save{Item: pageItem(north, "emptied"), Fields: jobs.Fields{"n": 10}},
			"e": jobs.Patch{Item: pageItem(north, "patched"), Set: jobs.Fields{"heroTitle": "late"}},
			"f": jobs.Restore{Item: pageItem(north, "restored")},
		} {
			f.Send(args, jobs.WithID(id), jobs.WithTime(made))
		}
		f.Send(jobs.Save{Item: pageItem(north, "fresh"), Fields: old}, jobs.WithID("g"), jobs.WithTime(now))
		f.Drain()
		same(t, "the rows", want, f.rowsOf(north))
		if delivery > 0 {
			same(t, "the ETags after the repeats", etags, f.etags())
		}
		etags = f.etags()
	}
	same(t, "dead letters", 0, len(f.DeadLetters()))
	f.want(f.run(run.ID), Done, Counts{Changed: 10, Created: 9, Unchanged: 1})

	f.want(f.undo(run.ID), Undone, Counts{Changed: 10, Created: 9, Unchanged: 1, Restored: 17, Kept: 2})
	want = map[string]string{"emptied.n": "10", "h_fresh.title": "first"}
	for _, id := range []string{"saved", "patched", "plain", "new", "restored", "fresh"} {
		want[id+".heroTitle"], want[id+".n"] = "late", "10"
	}
	want["patched.n"], want["restored.n"], want["restored.heroTitle"] = "1", "1", "first"
	same(t, "the rows after undo", want, f.rowsOf(north))
}

func TestALateCreateGoesThroughEveryRunThatItMissedInOrder(t *testing.T) {
	f := newFixture(t)
	f.seed(north, 1, counter)
	first := batch{Run: f.start(f.script(addOne), north), Tenant: north}
	f.finish(first)
	second := batch{Run: f.start(f.script(`return { fields: { n: item.fields.n * 10 } }`), north), Tenant: north}
	f.finish(second)
	between := time.Now()
	f.finish(batch{Run: f.start(f.script(`return { delete: true }`), "south"), Tenant: "south"})

	id := f.Do(jobs.Create{Collection: jobs.Collection{Tenant: north, Type: "Page"}, Fields: jobs.Fields{"n": 4}}, jobs.WithTime(ago(1))).Value
	f.Do(jobs.Save{Item: pageItem(north, "after"), Fields: jobs.Fields{"n": 7}}, jobs.WithTime(between))
	created := strings.Trim(id, `"`) + ".n"
	same(t, "the rows", map[string]string{pageID(0) + ".n": "10", created: "50", "after.n": "7"}, f.rowsOf(north))
	f.revert(second)
	f.revert(first)
	same(t, "the rows after undo", map[string]string{pageID(0) + ".n": "0", created: "4", "after.n": "7"}, f.rowsOf(north))
}

func TestALateSaveIsMigratedOnceWhateverBefallsTheWorker(t *testing.T) {
	f := newFixture(t)
	script := f.script(`const { heroTitle, n, ...rest } = item.fields;
		return { fields: { ...rest, n: n + 1 }, create: [{ type: "Hero", id: "h", fields: { title: heroTitle } }] }`)
	f.Explore(func(r *handlertest.Round) {
		item := pageItem(r.Tenant, "a")
		f.edit(ago(60), jobs.Save{Item: item, Fields: jobs.Fields{"heroTitle": "first", "n": 0}})
		b := batch{Run: f.start(script, r.Tenant), Tenant: r.Tenant}
		f.finish(b)
		f.edit(ago(2), jobs.Save{Item: item, Fields: jobs.Fields{"heroTitle": "late", "n": 10}})
		late := lateBatch(b, ago(2))
		r.Race(f.work(late), func() {
			f.edit(ago(1), jobs.Patch{Item: item, Set: jobs.Fields{"heroTitle": "patched"}})
			f.finish(late)
		})
		same(t, "the rows", map[string]string{"a.n": "11", "h.title": "patched"}, f.rowsOf(r.Tenant))
		same(t, "rows that undo kept", 0, f.revert(b).Kept)
		same(t, "the rows after undo", map[string]string{"a.n": "10", "a.heroTitle": "patched"}, f.rowsOf(r.Tenant))
	})
}

func TestASaveThatRacesWithTheRunEndsMigratedOnce(t *testing.T) {
	t.Parallel()
	for name, first := range map[string]jobs.Fields{"changed": {"n": 0}, "left alone": {"other": 0}} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			script := f.script(`if ("n" in item.fields) ` + addOne)
			f.Explore(func(r *handlertest.Round) {
				item := pageItem(r.Tenant, "a")
				f.edit(ago(60), jobs.Save{Item: item, Fields: first})
				b := batch{Run: f.start(script, r.Tenant), Tenant: r.Tenant}
				late := lateBatch(b, ago(1))
				var mustWait error
				r.Race(f.work(b), func() {
					f.edit(ago(1), jobs.Save{Item: item, Fields: jobs.Fields{"n": 10}})
					mustWait = f.work(late)(t.Context(), f.Storage)
				})
				if mustWait != nil {
					f.finish(late)
				}
				same(t, "the rows", map[string]string{"a.n": "11"}, f.rowsOf(r.Tenant))
				f.revert(b)
				same(t, "the rows after undo", map[string]string{"a.n": "10"}, f.rowsOf(r.Tenant))
			})
		})
	}
}

func TestAPatchMadeAfterTheRunKeepsItsFieldsWhenALateSaveIsMigrated(t *testing.T) {
	f := newFixture(t)
	item := pageItem(north, "a")
	f.edit(ago(60), jobs.Save{Item: item, Fields: jobs.Fields{"n": 0, "m": 0, "k": 0}})
	f.edit(ago(1), jobs.Patch{Item: item, Set: jobs.Fields{"k": 50}})
	b := batch{Run: f.start(f.script(`const { n, m, k } = item.fields; return { fields: { n: n + 1, m: m + 1, renamed: k } }`), north), Tenant: north}
	f.finish(b)
	f.edit(time.Now(), jobs.Patch{Item: item, Set: jobs.Fields{"m": 100}})
	f.edit(ago(2), jobs.Save{Item: item, Fields: jobs.Fields{"n": 10, "m": 10, "k": 10}})
	f.finish(lateBatch(b, ago(2)))
	same(t, "the rows", map[string]string{"a.n": "11", "a.m": "100", "a.renamed": "50"}, f.rowsOf(north))
}

func TestALateWriteThatCannotBeMigratedIsLoggedOnce(t *testing.T) {
	for name, c := range map[string]struct {
		write    jobs.Args
		laterRun bool
		cause    string
	}{
		"the script throws":       {jobs.Save{Item: pageItem(north, "a"), Fields: jobs.Fields{"bad": true}}, false, "Error: no"},
		"a patch on a second run": {jobs.Patch{Item: pageItem(north, "a"), Set: jobs.Fields{"m": 1}}, true, errOvertaken.Error()},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.edit(ago(60), jobs.Save{Item: pageItem(north, "a"), Fields: jobs.Fields{"n": 0}})
			b := batch{Run: f.start(f.script(`if (item.fields.bad) throw new Error("no"); `+addOne), north), Tenant: north}
			f.finish(b)
			if c.laterRun {
				f.finish(batch{Run: f.start(f.script(addOne), north), Tenant: north})
			}
			f.edit(ago(1), c.write)
			before := f.etags()
			for range 2 {
				f.finish(lateBatch(b, ago(1)))
			}
			same(t, "the ETags", before, f.etags())
			f.want(f.run(b.Run), Done, Counts{Changed: 1, Failed: 1})
			if got := f.log(b.Run, Failed)["north a"]; !strings.Contains(got, c.cause) {
				t.Errorf("the item failed with %q, want %q", got, c.cause)
			}
		})
	}
}

func TestASaveMadeAfterARunCostsNoCall(t *testing.T) {
	f := newFixture(t)
	f.seed(north, 1, counter)
	f.finish(batch{Run: f.start(f.script(addOne), north), Tenant: north})
	w := &watcher{store: NewStore(f.Connect(f.Proxy)), queue: jobs.BulkQueue}
	f.Check(w.refresh(t.Context(), time.Now()))
	w.list.readAt = time.Now().Add(time.Hour) // The list stays fresh, however slow the machine is.
	observe := func(itemType string, made time.Time) proxy.Stats {
		f.Check(w.observe(t.Context(), jobs.Collection{Tenant: north, Type: itemType}, []collection.Applied{{ID: "a", Made: made}}))
		return f.Proxy.Stats()
	}
	before := f.Proxy.Stats().Calls
	same(t, "calls after a new save", before, observe("Page", time.Now()).Calls)
	same(t, "calls after an old save of another type", before, observe("Post", ago(1)).Calls)
	same(t, "messages after an old save", 1, observe("Page", ago(1)).ByOperation[proxy.PutMessage])
}

func TestAWorkerThatHasNotHeardOfARunStillTellsItOfALateSave(t *testing.T) {
	for name, replacesMigratedRow := range map[string]bool{"at its next refresh": false, "at once, if the row shows the run": true} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			script := f.script(addOne)
			w := &watcher{store: f.store, queue: jobs.BulkQueue}
			f.Check(w.refresh(t.Context(), time.Now()))
			f.finish(batch{Run: f.start(script, north), Tenant: north})
			write := collection.Applied{ID: "a", Made: ago(1)}
			if replacesMigratedRow {
				write.MigratedAt = time.Now()
			}
			item := pageItem(north, "a")
			f.edit(write.Made, jobs.Save{Item: item, Fields: jobs.Fields{"n": 10}})
			f.Check(w.observe(t.Context(), item.Collection(), []collection.Applied{write}))
			if !replacesMigratedRow {
				f.Check(w.refresh(t.Context(), time.Now()))
				same(t, "writes that are still remembered", 0, len(w.recent))
			}
			f.Drain()
			same(t, "the rows", map[string]string{"a.n": "11"}, f.rowsOf(north))
		})
	}
}

func TestALateSaveThatALaterRunReachesFirstIsNotMigratedOutOfOrder(t *testing.T) {
	f := newFixture(t)
	first := batch{Run: f.start(f.script(addOne), north), Tenant: north}
	f.finish(first)
	f.edit(ago(1), jobs.Save{Item: pageItem(north, "a"), Fields: jobs.Fields{"n": 4}})
	f.finish(batch{Run: f.start(f.script(`return { fields: { n: item.fields.n * 10 } }`), north), Tenant: north})
	f.finish(lateBatch(first, ago(1)))
	same(t, "the rows", map[string]string{"a.n": "40"}, f.rowsOf(north))
	same(t, "the failures", map[string]string{"north a": errOvertaken.Error()}, f.log(first.Run, Failed))
}
