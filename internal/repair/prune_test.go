package repair

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/internal/collection"
	"github.com/stokerhq/stoker/internal/control"
	"github.com/stokerhq/stoker/internal/dead"
	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/internal/mediaindex"
	"github.com/stokerhq/stoker/internal/result"
	"github.com/stokerhq/stoker/internal/waiting"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/proxy"
)

const due = wire.Retention + 2*ledger.ClockMargin

func (f *fixture) payloads(names ...string) {
	f.t.Helper()
	for _, name := range names {
		f.Check(blobstore.Open(f.Storage, wire.PayloadContainer).Write(f.t.Context(), name, []byte("{"), blobstore.Upload{}))
	}
}

func naming(payload string) string { return `{"_stoker":{"payload":"` + payload + `"}}` }

func TestThingsGoAnHourPastTheHorizonAndTotalsWatermarksAndLettersStay(t *testing.T) {
	f := newFixture(t)
	f.index(sun, moon)
	f.Send(jobs.MediaRef{Media: blob(sun), Delta: 1}, jobs.WithReply())
	f.run(jobs.MediaDelete{Media: blob(moon)}, jobs.Delete{Item: page("1")})
	f.Do(jobs.MediaReconcile{})
	f.payloads("a.json")
	f.Check(dead.New(f.Storage).Put(t.Context(), &dead.Letter{ID: "1", Reason: dead.Invalid, Body: "{}"}))

	same(t, "within the hour", f.prune(wire.Retention+ledger.ClockMargin/2), PruneReport{})
	same(t, "past it", f.prune(due), PruneReport{Receipts: 2, Tombstones: 1, Entries: 1, FinalDeletes: 1, Trash: 1, Payloads: 1, Results: 2, Transient: 1})
	var left []string
	for _, row := range f.Rows(ledger.Table, "") {
		left = append(left, row.Partition+" "+row.Key[:2])
	}
	same(t, "the ledger", left, []string{":horizon ho", "north t:", "north t:", "north w:"})
	same(t, "blobs", append(f.blobs(mediaindex.TrashContainer), f.blobs(wire.PayloadContainer)...), nil)
	same(t, "results, and letters", []int{len(f.Rows(result.Table, "")), len(f.DeadLetters())}, []int{0, 1})
	same(t, "counts", f.counts(sun), []int64{1})
}

func TestJobsThatWereStoredAfterTheirCancellationStopWaiting(t *testing.T) {
	f := newFixture(t)
	store := waiting.New(f.Storage)
	runAt := time.Now().Add(24 * time.Hour)
	job := func(queue, id string) *waiting.Job {
		const body = `{"id":%q,"type":"content.delete","time":%[2]q,"runAt":%[2]q,"data":{"tenant":%q,"type":"Page","id":"home"}}`
		return &waiting.Job{
			Queue: queue, Tenant: tenant, Origin: wire.Origin{ID: id, Queued: time.Now()}, Due: runAt,
			Body: fmt.Appendf(nil, body, id, runAt.Format(time.RFC3339), tenant),
		}
	}
	// The cancelled jobs fill more than a page. No worker looks at their fates, as if it had died.
	var ids []string
	stored := []*waiting.Job{job(jobs.DefaultQueue, "kept"), job("another-deployment", "post-0")}
	for i := range 210 {
		ids = append(ids, fmt.Sprint("post-", i))
		stored = append(stored, job(jobs.DefaultQueue, ids[i]))
	}
	_, err := store.CancelAll(t.Context(), tenant, ids)
	f.Check(err)
	f.Check(store.Put(t.Context(), stored...))

	same(t, "the cancelled jobs", f.prune(0).Cancelled, len(ids))
	f.run()
	counts, err := store.Count(t.Context(), jobs.DefaultQueue)
	f.Check(err)
	same(t, "the waiting jobs", counts, waiting.Counts{Scheduled: 1})
	copies, err := store.CancelledBodies(t.Context(), tenant, "post-0")
	f.Check(err)
	same(t, "the copies", copies, []string{string(stored[2].Body)})
}

func TestNothingIsDroppedUntilTheHorizonIsRaised(t *testing.T) {
	f := newFixture(t)
	f.run(jobs.MediaRef{Media: blob(sun), Delta: 1})
	f.once(func(c *proxy.Call) bool { return c.Writes() && c.Partition != ":horizon" }, func() {
		if horizon, err := control.New(f.Storage).Horizon(t.Context()); err != nil || horizon.Before(time.Now()) {
			t.Errorf("at the first drop the horizon is %v: %v", horizon, err)
		}
	})
	same(t, "report", f.prune(due), PruneReport{Receipts: 1})
}

func TestAJobPastTheHorizonIsRefusedAndItsFreshReceiptIsKept(t *testing.T) {
	f := newFixture(t)
	f.index(sun)
	ref, old := jobs.MediaRef{Media: blob(sun), Delta: 1}, jobs.WithTime(time.Now().Add(-40*day))
	f.Do(ref, old, jobs.WithID("early"))

	var report PruneReport
	f.Check(json.Unmarshal([]byte(f.Do(jobs.LedgerPrune{}).Value), &report))
	same(t, "report", report, PruneReport{Horizon: report.Horizon, HistorySince: report.Horizon})
	same(t, "the horizon's age", time.Since(report.Horizon).Round(time.Hour), wire.Retention)
	same(t, "an old job", f.Do(ref, old).Code, dead.Expired)
	f.Do(ref, jobs.WithID("early"))
	same(t, "after a repeat with a new time", f.counts(sun), []int64{1})
}

func TestTombstonesAreSettledWhileYoungAndAgainBeforeTheyGo(t *testing.T) {
	f := newFixture(t)
	f.interruptDelete("1")
	same(t, "young", f.prune(0), PruneReport{Removed: 1})
	f.interruptDelete("1")
	// Each removal has left a version and a deletion, and one row lists the item as deleted.
	same(t, "old", f.prune(due), PruneReport{Removed: 1, Tombstones: 1, Entries: 1, History: 5})
	same(t, "rows", len(f.Rows(collection.Table, "")), 0)
}

func TestAnEntryWithReferencesLosesOnlyItsTombstone(t *testing.T) {
	f := newFixture(t)
	f.index(sun)
	f.run(jobs.Delete{Item: page("1")}, save("1", sun), save("2", sun))
	same(t, "report", f.prune(due), PruneReport{Tombstones: 1})
	e := collection.EntryOf(f.entry("1"))
	same(t, "tombstone", e.Tombstone, collection.Rank{})
	same(t, "references", e.Refs, []string{storage.Digest(sun)})
	f.run(save("1", "No picture."))
	same(t, "counts", f.counts(sun), []int64{1})
}

func TestAStalledSettlerCannotCountAnItemWhoseTombstoneIsPruned(t *testing.T) {
	f := newFixture(t)
	f.index(sun)
	old := time.Now().Add(-40 * day)
	stamp := collection.Stamp{Rank: collection.Rank{Version: jobs.At(old)}, HasMedia: true}
	f.commit(collection.Table, "north:Page", storage.Insert("1", stamp.Seal("north:Page", "1", storage.Props{"body": storage.String(sun)})))

	stalled := f.NewProxy()
	stalled.Intercept(func(c *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
		if c.Writes() && f.entry("1") == nil {
			f.Do(jobs.Delete{Item: page("1")}, jobs.WithTime(old.Add(time.Second)))
			same(t, "report", f.prune(0), PruneReport{Tombstones: 1})
		}
		return forward()
	})
	f.change(f.Connect(stalled), collection.Change{ID: "1"})
	same(t, "counts", f.counts(sun), []int64{0})
	same(t, "once it is idle", f.prune(due).Entries, 1)
}

func TestATombstoneThatIsRenewedWhileItIsDroppedStays(t *testing.T) {
	f := newFixture(t)
	f.run(jobs.Delete{Item: page("1")})
	tomb := collection.Rank{Version: jobs.At(time.Now().Add(due))}
	f.once(func(c *proxy.Call) bool { return c.Writes() && c.Partition == tenant }, func() {
		f.change(f.Storage, collection.Change{ID: "1", Delete: tomb})
	})
	same(t, "report", f.prune(due), PruneReport{})
	same(t, "tombstone", collection.EntryOf(f.entry("1")).Tombstone, tomb)
}

func TestATrashedBlobThatIsInUseComesBack(t *testing.T) {
	f := newFixture(t)
	f.index(sun)
	f.run(jobs.MediaDelete{Media: blob(sun)})
	f.changeTotal(sun, func(t *mediaindex.Total) { t.Deltas = 1 })

	same(t, "restored", f.prune(due).Restored, 1)
	same(t, "blobs", f.blobs(wire.MediaContainer), []string{sun})
	same(t, "counts", f.counts(sun), []int64{1})
}

func TestAUseThatIsCountedWhileTheTrashIsEmptiedKeepsTheCopy(t *testing.T) {
	for name, path := range map[string]string{"a short path": sun, "a path too long for the copy's name": "north/" + strings.Repeat("long/", 195) + "a.png"} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.index(path)
			f.run(jobs.MediaDelete{Media: blob(path)})
			f.once(func(c *proxy.Call) bool {
				return c.Writes() && len(c.RowKeys) > 0 && strings.HasPrefix(c.RowKeys[0], ledger.Totals.Prefix())
			}, func() { f.changeTotal(path, func(t *mediaindex.Total) { t.Deltas = 1 }) })

			same(t, "report", f.prune(due), PruneReport{Receipts: 1})
			same(t, "the next run", f.prune(due), PruneReport{Restored: 1, Trash: 1})
			same(t, "blobs", f.blobs(wire.MediaContainer), []string{path})
		})
	}
}

func TestAMarkIsClearedOnceItsCopyIsGoneButNotBeforeItIsMade(t *testing.T) {
	f := newFixture(t)
	f.index(sun, moon)
	f.run(jobs.MediaDelete{Media: blob(sun)})
	f.deleteBlob(mediaindex.TrashContainer, mediaindex.TrashName(sun, f.total(sun).TrashETag))
	etag := mediaindex.RecordOf(f.indexRow(moon)).BlobETag()
	f.changeTotal(moon, func(t *mediaindex.Total) { t.TrashETag = etag })

	same(t, "report", f.prune(0), PruneReport{FinalDeletes: 1})
	same(t, "marks", []string{f.total(sun).TrashETag, f.total(moon).TrashETag}, []string{"", etag})
	same(t, "trash", f.blobs(mediaindex.TrashContainer), []string{mediaindex.TrashName(moon, etag)})
}

func TestPayloadsStayForWaitingMessagesAndThenForTheirDeadLetters(t *testing.T) {
	f := newFixture(t)
	f.payloads("broken.json", "done.json")
	f.Post(naming("broken.json"))
	same(t, "while a message waits", f.prune(due), PruneReport{PayloadsKept: 2})

	f.Drain()
	same(t, "once it is dead", f.prune(due), PruneReport{Payloads: 1, PayloadsKept: 1})
	same(t, "payloads", f.blobs(wire.PayloadContainer), []string{"broken.json"})
}

func TestHiddenMessagesHoldPayloadsBackToThePreviousHorizon(t *testing.T) {
	cutoff := time.Date(2030, 1, 31, 0, 0, 0, 0, time.UTC)
	previous, oldest := cutoff.Add(-20*day), cutoff.Add(-5*day)
	for name, c := range map[string]struct {
		backlogs []control.Backlog
		want     time.Time
	}{
		"only the prune's own": {[]control.Backlog{{}, {Depth: 1}}, cutoff},
		"young ones":           {[]control.Backlog{{Depth: 2, Visible: 2, Oldest: cutoff.Add(29 * day)}, {Depth: 1}}, cutoff},
		"an old one":           {[]control.Backlog{{Depth: 1, Visible: 1, Oldest: oldest}, {Depth: 1}}, oldest.Add(-payloadLead)},
		"a hidden one":         {[]control.Backlog{{Depth: 1}, {Depth: 1}}, previous},
	} {
		same(t, name, oldestWaitingPayload(c.backlogs, cutoff, previous), c.want)
	}
}
