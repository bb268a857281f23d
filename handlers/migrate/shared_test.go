package migrate

import (
	"strings"
	"testing"

	"github.com/stokerhq/stoker/internal/collection"
	"github.com/stokerhq/stoker/internal/handlertest"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/proxy"
)

func (f *fixture) dryRun(s *Script) (events []Event, counts Counts) {
	f.t.Helper()
	counts, _, err := f.store.DryRun(f.t.Context(), s, []string{north}, func(page []Event, _ Counts) error {
		events = append(events, page...)
		return nil
	})
	f.Check(err)
	return events, counts
}

func TestAScriptReadsOnlyItsOwnTenant(t *testing.T) {
	f := newFixture(t)
	f.seed(north, 6, counter)
	f.save(jobs.Item{Tenant: north, Type: "Author", ID: "ada"}, jobs.Fields{"names": []string{"Ada"}})
	f.save(jobs.Item{Tenant: "south", Type: "Author", ID: "ada"}, jobs.Fields{"names": []string{"wrong"}})
	f.save(jobs.Item{Tenant: "south", Type: "Author", ID: "bob"}, jobs.Fields{"names": []string{"wrong"}})
	b := batch{Tenant: north, Run: f.start(f.script(`item.tenant = "south"; switch (item.fields.n) {
		case 0: return { fields: { by: content.get("Author", "ada").fields.names[0] } };
		case 1: return { fields: { by: String(content.get("Author", "bob")) } };
		case 2: content.get("south:Author", "ada"); break;
		case 3: content.get("Author", 1); break;
		case 4: for (;;) try { content.get("Author", "ada") } catch {}
		case 5: content.get("Author", "ada").fields.names.pop(); return { fields: { by: content.get("Author", "ada").fields.names[0] } };
		}`), north)}
	f.Check(f.work(b)(t.Context(), f.Connect(f.Proxy)))
	f.want(f.run(b.Run), Done, Counts{Changed: 3, Failed: 3})
	for i, want := range map[int]string{0: "Ada", 1: "undefined", 5: "Ada"} {
		same(t, "the author", want, f.row(pageItem(north, pageID(i))).Props["by"].Text())
	}
	for i, cause := range map[int]string{2: "m.ts:6: TypeError: get: ", 3: "both strings", 4: "over 100 times"} {
		if got := f.log(b.Run, Failed)["north "+pageID(i)]; !strings.Contains(got, cause) {
			t.Errorf("page %d failed with %q, want %q", i, got, cause)
		}
	}
	same(t, "content rows read", 6+1, f.Proxy.Stats().RowsRead[collection.Table])
}

func TestAReadThatStorageRefusesFailsTheStepAndNotTheItem(t *testing.T) {
	f := newFixture(t)
	f.seed(north, 1, counter)
	b := batch{Tenant: north, Run: f.start(f.script(`return { fields: { found: !!content.get("Author", "ada") } }`), north)}
	stop := f.Proxy.Intercept(func(c *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
		if c.Resource == collection.Table && c.Operation == proxy.GetEntity {
			return &proxy.Reply{Status: 400}
		}
		return forward()
	})
	if f.work(b)(t.Context(), f.Connect(f.Proxy)) == nil {
		t.Error("the step succeeded")
	}
	stop()
	f.finish(b)
	f.want(f.run(b.Run), Done, Counts{Changed: 1})
}

const tagPages = `const id = "t" + item.fields.n % 4;
	return { fields: { n: item.fields.n, tag: id, known: !!content.get("Tag", id) }, create: [{ type: "Tag", id, fields: { first: item.id }, shared: true }] }`

func TestASharedItemIsCreatedOnceAndUndoneUnlessAKeptItemAskedForIt(t *testing.T) {
	f := newFixture(t)
	f.seed(north, 60, counter) // two chunks
	tag := func(id string) jobs.Item { return jobs.Item{Tenant: north, Type: "Tag", ID: id} }
	f.save(tag("t3"), jobs.Fields{"first": "an editor"})
	before := f.content()
	script := f.script(tagPages)
	foretold, counts := f.dryRun(script)
	same(t, "the dry run's counts", Counts{Changed: 60, Created: 3}, counts)

	run := f.migrate(script)
	f.want(run, Done, counts)
	var logged []Event
	for e, err := range f.store.Log(t.Context(), run.ID) {
		f.Check(err)
		logged = append(logged, e)
	}
	same(t, "the log", foretold, logged)
	same(t, "who made a tag", pageID(1), f.row(tag("t1")).Props["first"].Text())
	same(t, "who made a tag", "an editor", f.row(tag("t3")).Props["first"].Text())

	// A second run changes one page near the end, so undo must keep that page's tag until it is undone too.
	second := batch{Run: f.start(f.script(`if (item.fields.n === 57) `+addOne), north), Tenant: north}
	f.finish(second)
	f.want(f.undo(run.ID), Undone, Counts{Changed: 60, Created: 3, Restored: 61, Kept: 2})
	same(t, "why a tag is kept", errStillUsed.Error(), f.log(run.ID, Kept)["north t1"])
	same(t, "tags", 2, len(f.Rows(collection.Table, "north:Tag")))
	f.revert(second)
	f.want(f.undo(run.ID), Undone, Counts{Changed: 60, Created: 3, Restored: 63})
	same(t, "the rows", before, f.content())
}

func TestAnItemThatOnlyAsksForAnExistingSharedItemIsUnchanged(t *testing.T) {
	f := newFixture(t)
	f.seed(north, 30, counter)
	script := f.script(`return { create: [{ type: "Tag", id: "t", fields: {}, shared: true }] }`)
	_, counts := f.dryRun(script)
	same(t, "the dry run's counts", Counts{Changed: 1, Created: 1, Unchanged: 29}, counts)
	f.want(f.migrate(script), Done, counts)
	_, counts = f.dryRun(script)
	same(t, "the counts of a second run", Counts{Unchanged: 30}, counts)
}

func TestASharedItemIsThereOnceWhateverBefallsTheWorker(t *testing.T) {
	t.Parallel()
	for name, undo := range map[string]bool{"run": false, "undo": true} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			script := f.script(`return { fields: { ...item.fields, tag: "t" }, create: [{ type: "Hero", id: "t", fields: { name: "tag" }, shared: true }] }`)
			f.Explore(func(r *handlertest.Round) {
				f.seed(r.Tenant, 2, func(int) storage.Props { return counter(0) })
				b := batch{Run: f.start(script, r.Tenant), Tenant: r.Tenant}
				if undo {
					want := f.rowsOf(r.Tenant)
					f.finish(b)
					f.Check(f.store.Undo(t.Context(), jobs.BulkQueue, b.Run))
					b.Undo = true
					r.Race(f.work(b), func() {})
					same(t, "the rows", want, f.rowsOf(r.Tenant))
					f.want(f.run(b.Run), Undone, Counts{Changed: 2, Created: 1, Restored: 3})
					return
				}
				r.Race(f.work(b), func() { // The item that asked first is edited, and a second worker takes over.
					f.Merge(collection.Table, r.Tenant+":Page", pageID(0), counter(1))
					f.finish(b)
				})
				want := map[string]string{"p000000.n": "1", "p000000.tag": "t", "p000001.n": "0", "p000001.tag": "t", "t.name": "tag"}
				same(t, "the rows", want, f.rowsOf(r.Tenant))
				f.want(f.run(b.Run), Done, Counts{Changed: 2, Created: 1})
			})
		})
	}
}
