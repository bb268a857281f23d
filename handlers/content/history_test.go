package content_test

import (
	"crypto/rand"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/stokerhq/stoker/handlers/content"
	"github.com/stokerhq/stoker/internal/collection"
	"github.com/stokerhq/stoker/internal/handlertest"
	"github.com/stokerhq/stoker/internal/history"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/worker"
)

func by(actor string, job worker.Job) worker.Job {
	job.Actor = actor
	return job
}

// restore brings back a version or, for "", a deleted item.
func (g *gallery) restore(minute int, id, version string) worker.Job {
	return g.job(minute, jobs.Restore{Item: g.item(id), Version: condition(version)})
}

func (g *gallery) versions(id string) (versions []content.Version) {
	g.t.Helper()
	for v, err := range g.store(g.Storage).History(g.t.Context(), g.item(id)) {
		g.Check(err)
		versions = append(versions, v)
	}
	return versions
}

// remembers checks the history of the item "a", as "title:state title:state". A state may be "*".
func (g *gallery) remembers(want string) []content.Version {
	g.t.Helper()
	versions := g.versions("a")
	wanted := strings.Fields(want)
	var got []string
	for i, v := range versions {
		state := v.State
		if i < len(wanted) && strings.HasSuffix(wanted[i], ":*") {
			state = "*"
		}
		got = append(got, strings.Trim(string(v.Data["title"]), `"`)+":"+state)
	}
	if strings.Join(got, " ") != want {
		g.t.Fatalf("the history is %q, want %q", got, want)
	}
	return versions
}

func (g *gallery) deletedItems() (list string) {
	g.t.Helper()
	for v, err := range g.store(g.Storage).Deleted(g.t.Context(), g.Collection) {
		g.Check(err)
		list += fmt.Sprintf("%s=%s by %s;", v.RowKey, v.Data["title"], v.DeletedBy)
	}
	return list
}

// isAbsentNow checks what history says of the present.
func (g *gallery) isAbsentNow(id string) {
	g.t.Helper()
	timeline, err := collection.Open(g.Storage, g.Collection).Timeline(g.t.Context(), id)
	g.Check(err)
	if v := timeline.At(time.Now().Add(time.Second)); v != nil {
		g.t.Errorf("history takes %s to be %+v", id, v)
	}
}

func TestEachSaveIsKeptOnceWithItsActorWhateverIsRepeated(t *testing.T) {
	g := newGallery(t)
	all := []worker.Job{
		by("ada", g.save(1, "a", "one")), by("bo", g.save(2, "a", "two")), by("cy", g.save(3, "a", "three")),
		by("di", g.save(4, "a", "four")), by("ed", g.delete(5, "a")),
	}
	g.run(all[0])
	if rows := g.Rows(history.Table, ""); len(rows) != 0 {
		t.Errorf("an insert wrote %d rows of history", len(rows))
	}
	g.run(all[2], all[3])
	g.run(all[1])
	g.remembers("four:current three:superseded two:superseded one:replaced")
	g.run(all[4])
	g.run(all...)
	for _, job := range all {
		g.run(job)
	}
	versions := g.remembers("four:deleted three:superseded two:superseded one:replaced")
	for i, v := range versions {
		job := all[3-i]
		if v.Job != job.ID || v.Actor != job.Actor || !v.Time.Equal(job.Version.Time()) {
			t.Errorf("version %+v is not of the job %+v", v, job)
		}
	}
	if v := versions[0]; v.DeletedBy != "ed" || v.DeleteJob != all[4].ID || !v.DeletedAt.Equal(all[4].Version.Time()) {
		t.Errorf("the deleted version is %+v", v)
	}
}

func TestHistoryIsWholeUnderEveryInterleaving(t *testing.T) {
	t.Parallel()
	for name, scenario := range map[string]func(*gallery, *handlertest.Round){
		"two updates": func(g *gallery, r *handlertest.Round) {
			g.race(r, g.save(2, "a", "two"), func() { g.run(g.save(3, "a", "three")) })
			g.remembers("three:current two:* one:replaced")
		},
		"an update and a later delete": func(g *gallery, r *handlertest.Round) {
			g.race(r, g.save(2, "a", "two"), func() { g.run(by("ed", g.delete(3, "a"))) })
			g.remembers("two:* one:*")
			g.isAbsentNow("a")
			if got := g.deletedItems(); got != `a="two" by ed;` {
				g.t.Errorf("the deleted items are %s", got)
			}
		},
		"a delete and an earlier update": func(g *gallery, r *handlertest.Round) {
			g.race(r, g.delete(3, "a"), func() { g.run(g.save(2, "a", "two")) })
			g.remembers("two:* one:*")
			g.isAbsentNow("a")
		},
		"a conditional delete": func(g *gallery, r *handlertest.Round) {
			g.race(r, by("ed", g.deleteIf("*", 2, "a")), func() {})
			if v := g.remembers("one:deleted")[0]; v.DeletedBy != "ed" {
				g.t.Errorf("the deleted version is %+v", v)
			}
		},
		"a restore and its repeat": func(g *gallery, r *handlertest.Round) {
			g.run(g.delete(2, "a"))
			restore := g.restore(3, "a", "")
			outcome := g.race(r, restore, func() { g.run(restore) })
			if outcome.Err != nil {
				g.t.Errorf("the restore failed: %v", outcome.Err)
			}
			g.remembers("one:current one:deleted")
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGallery(t)
			g.Explore(func(r *handlertest.Round) {
				g := g.of(r.Tenant)
				g.run(g.save(1, "a", "one"))
				scenario(g, r)
			})
		})
	}
}

func TestARepeatAddsNoVersionAfterTheApplicationHasChangedItsRow(t *testing.T) {
	g := newGallery(t)
	first := g.save(-2, "a", "one")
	g.run(first)
	g.write("a", "own")
	g.run(g.save(2, "a", "two"))
	g.run(first)
	if v := g.remembers("two:current own:replaced")[1]; v.Source != "application" || v.Job != "" {
		t.Errorf("the application's version is %+v", v)
	}
}

func TestARepeatThatIsEscapedAnotherWayAddsNoVersion(t *testing.T) {
	g := newGallery(t)
	spelled := func(list string) jobs.Save {
		return jobs.Save{Item: g.item("a"), Fields: jobs.Fields{"title": "one", "list": jsontext.Value(list)}}
	}
	first := g.job(1, spelled(`["ø"]`))
	repeat := first
	repeat.Args = spelled(`["\u00f8"]`)
	g.run(g.save(2, "a", "two"))
	g.run(first)
	g.run(repeat)
	g.remembers("two:current one:superseded")
}

func TestRestoreSavesAVersionAgainAsANewWrite(t *testing.T) {
	g := newGallery(t)
	g.run(g.job(1, jobs.Save{Item: g.item("a"), Fields: jobs.Fields{"title": "one", "text": "[1]", "list": []int{1}}}))
	before := g.data("a")
	g.run(g.save(2, "a", "two"))
	first := g.versions("a")[1].Version

	for _, refused := range []struct {
		code string
		args jobs.Restore
	}{
		{content.CodeExists, jobs.Restore{Item: g.item("a")}},
		{content.CodeNotFound, jobs.Restore{Item: g.item("a"), Version: new("0123456789abcdef")}},
		{content.CodeNotFound, jobs.Restore{Item: g.item("never")}},
		{content.CodeConflict, jobs.Restore{Item: g.item("a"), Version: &first, IfMatch: new("stale")}},
	} {
		if result := g.Do(refused.args); result.Outcome != jobs.Refused || result.Code != refused.code {
			t.Errorf("the result is %+v, want a refusal with %s", result, refused.code)
		}
	}
	restore := by("ada", g.restore(3, "a", first))
	g.expect("applied", restore)
	if after := g.data("a"); after != before {
		t.Errorf("the item is %s, want %s", after, before)
	}
	g.run(g.save(4, "a", "four"))
	g.expect("superseded", restore)
	v := g.remembers("four:current one:replaced two:replaced one:replaced")[1]
	if v.Actor != "ada" || strings.Join(v.Changed, " ") != "list text title" {
		t.Errorf("the restored version is %+v", v)
	}
}

func TestASaveADeleteAndARestoreMayShareABatch(t *testing.T) {
	g := newGallery(t)
	g.run(g.save(1, "a", "one"), g.save(1, "b", "one"), g.delete(2, "a"), by("ed", g.delete(2, "b")), g.restore(3, "a", ""))
	g.holds("a=one")
	if got := g.deletedItems(); got != `b="one" by ed;` {
		t.Errorf("the deleted items are %s", got)
	}
}

func TestEachRestoreOfABatchFollowsItsOwnItemsEdits(t *testing.T) {
	g := newGallery(t)
	g.run(g.save(1, "a", "one"), g.save(1, "b", "one"), g.save(1, "c", "one"), g.delete(2, "b"))
	g.expect("applied applied failed applied applied applied applied failed",
		g.delete(3, "a"), g.restore(4, "b", ""), g.restore(4, "c", ""), g.restore(4, "a", ""),
		g.save(5, "b", "five"), g.delete(6, "a"), g.restore(7, "a", ""), g.restore(7, "never", ""))
	g.holds("a=one b=five c=one")
}

func TestManyRestoresShareTheirCallsUnlessTheyAreLarge(t *testing.T) {
	const items = 40
	for _, title := range []string{"small", strings.Repeat("large", 6000)} {
		t.Run(title[:5], func(t *testing.T) {
			g := newGallery(t)
			var saves, deletes, restores []worker.Job
			var want []string
			for i := range items {
				id := fmt.Sprintf("item_%02d", i)
				saves = append(saves, g.save(1, id, id+title))
				deletes = append(deletes, g.delete(2, id))
				restores = append(restores, g.restore(3, id, ""))
				want = append(want, id+"="+id+title)
			}
			g.run(saves...)
			g.run(deletes...)
			g.Storage = g.Connect(g.Proxy) // From here on, calls are counted.
			g.expect(strings.TrimSpace(strings.Repeat("applied ", items)), restores...)
			if calls := g.Proxy.Stats().Calls; title == "small" && calls > 4*items {
				t.Errorf("%d restores took %d calls", items, calls)
			}
			g.holds(strings.Join(want, " "))
		})
	}
}

func TestARowOfTheApplicationsComesBackExactly(t *testing.T) {
	largest, widest := storage.Props{}, storage.Props{}
	for i := range 16 {
		largest[fmt.Sprint("p", i)] = storage.String(strings.Repeat("\x01語\"", 32600/3-9) + rand.Text())
	}
	for i := range 252 {
		widest[fmt.Sprint("p", i)] = storage.Int(int64(i))
	}
	for name, props := range map[string]storage.Props{
		"types": {
			"views":  {Type: storage.TypeInt64, JSON: `"7"`},
			"opened": {Type: storage.TypeDateTime, JSON: `"2026-03-04T05:06:07.1234567Z"`},
			"key":    {Type: storage.TypeGUID, JSON: `"5f0c3a52-7d0e-5b7a-9c55-0d6f1f0a2b11"`},
			"bytes":  storage.Binary([]byte{0, 255}),
			"price":  {Type: storage.TypeDouble, JSON: "1.5"},
			"half":   {Type: storage.TypeString, JSON: `"\ud83d"`},
		},
		"the largest row": largest,
		"the widest row":  widest,
	} {
		t.Run(name, func(t *testing.T) {
			g := newGallery(t)
			g.Type = strings.Repeat("T", storage.MaxKeyLength-len(g.Tenant)-1)
			id := strings.Repeat("ø", storage.MaxKeyLength)
			want := g.Merge(collection.Table, g.Partition(), id, props).Props
			g.expect("applied", g.delete(1, id))
			g.holds("")
			g.expect("applied", g.restore(2, id, ""))
			got := g.Row(collection.Table, g.Partition(), id).Props
			delete(got, "_stoker")
			if !maps.Equal(got, want) {
				t.Errorf("the row came back as %.500s, want %.500s", fmt.Sprint(got), fmt.Sprint(want))
			}
		})
	}
}

func TestHistoryTellsWhatAnItemWasAtAnyTime(t *testing.T) {
	g := newGallery(t)
	var times []time.Time
	for _, job := range []worker.Job{g.save(1, "a", "one"), g.save(3, "a", "three"), g.save(2, "a", "lost"), g.delete(4, "a"), g.save(5, "a", "five")} {
		times = append(times, g.write("clock", "tick").Timestamp)
		g.run(job)
	}
	times = append(times, g.write("clock", "tick").Timestamp)

	g.Merge(collection.Table, g.Partition(), "a", storage.Props{"views": storage.Int(1)}) // The row "five" is now known only in this form.

	session := collection.Open(g.Storage, g.Collection)
	timeline, err := session.Timeline(t.Context(), "a")
	g.Check(err)
	for i, want := range []string{"", "one", "three", "three", "", "five"} {
		got := ""
		if v := timeline.At(times[i]); v != nil {
			g.Check(session.History().Load(t.Context(), v))
			got = v.Props["title"].Text()
		}
		if got != want {
			t.Errorf("after %d jobs the item was %q, want %q", i, got, want)
		}
	}
}
