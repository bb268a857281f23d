package migrate

import (
	"context"
	"maps"
	"testing"
	"time"

	"github.com/stokerhq/stoker/handlers/content"
	"github.com/stokerhq/stoker/internal/collection"
	"github.com/stokerhq/stoker/internal/handlertest"
	"github.com/stokerhq/stoker/internal/mediaindex"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/worker"
)

// These tests stall, kill or cut off a worker at each of its storage calls in turn.

// uses is how many items the ledger counts for a picture.
func (f *fixture) uses(tenant, path string) int64 {
	f.t.Helper()
	s, hash := mediaindex.Open(f.Storage, tenant), storage.Digest(path)
	f.Check(s.ReadTotals(f.t.Context(), hash))
	return s.Total(hash).Items
}

// rowsOf is the text of a tenant's fields, by type, id and name.
func (f *fixture) rowsOf(tenant string) map[string]string {
	all := map[string]string{}
	for _, itemType := range []string{"Page", "Hero"} {
		for _, row := range f.Rows(collection.Table, tenant+":"+itemType) {
			for name, v := range fieldsOf(row.Props) {
				all[row.Key+"."+name] = v.Text()
			}
		}
	}
	return all
}

func TestAddingOneAddsOneWhateverBefallsTheWorker(t *testing.T) {
	f := newFixture(t)
	script := f.script(addOne)
	f.Explore(func(r *handlertest.Round) {
		item := pageItem(r.Tenant, "a")
		f.save(item, jobs.Fields{"n": 0})
		b := batch{Run: f.start(script, r.Tenant), Tenant: r.Tenant}
		r.Race(f.work(b), func() {
			fields := f.fieldsNow(item)
			fields["title"] = "edited"
			f.save(item, fields)
		})
		same(t, "the rows", map[string]string{"a.n": "1", "a.title": "edited"}, f.rowsOf(r.Tenant))
		f.want(f.run(b.Run), Done, Counts{Changed: 1})
	})
}

func TestNoHeroIsOrphanedOrStaleBesideAnEditorAndASecondWorker(t *testing.T) {
	t.Parallel()
	for name, second := range map[string]bool{"alone": false, "second worker": true} {
		for _, title := range []string{"edited", ""} {
			t.Run(name+"/"+title, func(t *testing.T) {
				f := newFixture(t)
				script := f.script(`const { heroTitle, ...rest } = item.fields; if (!heroTitle) return;
					return { fields: { ...rest, hero: "h" }, create: [{ type: "Hero", id: "h", fields: { title: heroTitle } }] }`)
				f.Explore(func(r *handlertest.Round) {
					item := pageItem(r.Tenant, "a")
					f.save(item, jobs.Fields{"heroTitle": "first"})
					b := batch{Run: f.start(script, r.Tenant), Tenant: r.Tenant}
					want, counts := map[string]string{"a.hero": "h", "a.n": "1", "h.title": "first"}, Counts{Changed: 1, Created: 1}
					r.Race(f.work(b), func() {
						fields := f.fieldsNow(item)
						if fields["n"] = 1; fields["hero"] == nil {
							fields["heroTitle"], want["h.title"] = title, title
						}
						if f.save(item, fields); second {
							f.finish(b)
						}
					})
					if want["h.title"] == "" {
						want, counts = map[string]string{"a.heroTitle": "", "a.n": "1"}, Counts{Unchanged: 1}
						// An insert that lands late, from a worker that then dies, goes with the item's next commit.
						hero := collection.Open(f.Storage, jobs.Collection{Tenant: r.Tenant, Type: "Hero"})
						_, err := hero.Commit(t.Context(), []collection.Change{{ID: "h", NeedsEntry: true}})
						f.Check(err)
					}
					same(t, "the rows", want, f.rowsOf(r.Tenant))
					f.want(f.run(b.Run), Done, counts)
				})
			})
		}
	}
}

func TestAnItemSavedUnderACreatedIDIsNeverOverwritten(t *testing.T) {
	f := newFixture(t)
	script := f.load(heroFile)
	f.Explore(func(r *handlertest.Round) {
		f.save(pageItem(r.Tenant, "a"), jobs.Fields{"heroTitle": "first"})
		b := batch{Run: f.start(script, r.Tenant), Tenant: r.Tenant}
		hero := jobs.Item{Tenant: r.Tenant, Type: "Hero", ID: "hero_a"}
		want := map[string]string{"a.heroTitle": "first", "hero_a.title": "theirs"}
		r.Race(f.work(b), func() {
			if f.row(hero) != nil {
				want = map[string]string{"a.hero": "hero_a", "hero_a.title": "theirs"}
			}
			f.edit(time.Now().Add(-time.Hour), jobs.Save{Item: hero, Fields: jobs.Fields{"title": "theirs"}})
			f.finish(b)
		})
		same(t, "the rows", want, f.rowsOf(r.Tenant))
	})
}

func TestPicturesFollowAMoveAndItsUndoing(t *testing.T) {
	t.Parallel()
	const move = `return { delete: true, create: [{ type: "Hero", id: "h", fields: { image: item.fields.kept } }] }`
	for _, undo := range []bool{false, true} {
		t.Run(map[bool]string{false: "run", true: "undo"}[undo], func(t *testing.T) {
			f := newFixture(t)
			script := f.script(move)
			f.Explore(func(r *handlertest.Round) {
				kept, dropped := r.Tenant+"/Page/a/kept.png", r.Tenant+"/Page/a/dropped.png"
				f.save(pageItem(r.Tenant, "a"), jobs.Fields{"kept": kept, "dropped": dropped})
				want, uses, state, counts := map[string]string{"h.image": kept}, [2]int64{1, 0}, Done, Counts{Deleted: 1, Created: 1}
				b := batch{Run: f.start(script, r.Tenant), Tenant: r.Tenant}
				if undo {
					want, uses, state, counts.Restored = f.rowsOf(r.Tenant), [2]int64{1, 1}, Undone, 2
					f.finish(b)
					f.Check(f.store.Undo(t.Context(), jobs.BulkQueue, b.Run))
					b.Undo = true
				}
				r.Race(f.work(b), func() {
					if f.uses(r.Tenant, kept) == 0 {
						t.Error("the picture that moves was unused for a while")
					}
				})
				same(t, "the rows", want, f.rowsOf(r.Tenant))
				same(t, "the uses", uses, [2]int64{f.uses(r.Tenant, kept), f.uses(r.Tenant, dropped)})
				f.want(f.run(b.Run), state, counts)
			})
		})
	}
}

func TestAHeroStaysIfTheApplicationReplacesItsMigratedPage(t *testing.T) {
	f := newFixture(t)
	script := f.load(heroFile)
	f.Explore(func(r *handlertest.Round) {
		item := pageItem(r.Tenant, "a")
		f.save(item, jobs.Fields{"heroTitle": "first"})
		b := batch{Run: f.start(script, r.Tenant), Tenant: r.Tenant}
		r.Race(f.work(b), func() {
			fields := fieldsOf(f.row(item).Props)
			maps.Copy(fields, counter(1))
			_, err := f.Storage.Table(collection.Table).Partition(r.Tenant+":Page").Commit(t.Context(), storage.Upsert("a", fields))
			f.Check(err)
		})
		same(t, "the rows", map[string]string{"a.hero": "hero_a", "a.n": "1", "hero_a.title": "first"}, f.rowsOf(r.Tenant))
	})
}

func TestADeleteWithIfMatchRemovesARowThatIsMigratedAfterItsClaim(t *testing.T) {
	f := newFixture(t)
	script, between := f.script(addOne), 0
	f.Explore(func(r *handlertest.Round) {
		item := pageItem(r.Tenant, "a")
		f.save(item, jobs.Fields{"n": 0})
		read := f.row(item).ETag
		job := handlertest.Job(time.Now(), jobs.Delete{Item: item, IfMatch: &read})
		b := batch{Run: f.start(script, r.Tenant), Tenant: r.Tenant}
		var outcomes []worker.Outcome
		want, verdict := map[string]string{}, "applied"
		r.Race(func(ctx context.Context, account *storage.Account) error {
			store, err := content.NewStore(account, content.Counters{})
			if err == nil {
				outcomes, err = store.Handle(ctx, []worker.Job{job})
			}
			return err
		}, func() {
			row := f.row(item)
			f.finish(b)
			if row != nil && row.ETag == read { // not yet claimed, so the delete is refused
				want, verdict = map[string]string{"a.n": "1"}, "failed"
			} else if f.row(item) != nil && f.run(b.Run).Changed == 1 {
				between++
			}
		})
		same(t, "the rows", want, f.rowsOf(r.Tenant))
		same(t, "the delete's outcome", verdict, handlertest.Verdict(outcomes[0]))
	})
	if between == 0 {
		t.Error("no round migrated the row between the claim and the tombstone")
	}
}
