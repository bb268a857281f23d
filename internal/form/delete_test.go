package form_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/internal/control"
	"github.com/stokerhq/stoker/internal/dead"
	"github.com/stokerhq/stoker/internal/form"
	"github.com/stokerhq/stoker/internal/handlertest"
	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/internal/waiting"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/proxy"
	"github.com/stokerhq/stoker/worker"
)

func erasure(id string) jobs.FormDelete {
	return jobs.FormDelete{Tenant: "north", Form: "contact", ID: id}
}

// sharedPayload stores a pack of three submissions, of which the one to erase is
// in the middle, and returns the message that names it.
func sharedPayload(t *testing.T, h *handlertest.Harness, name string, sent time.Time) string {
	job := func(id, form, note string) string {
		return fmt.Sprintf(`{"id":%q,"type":"form.submit","time":%q,"data":{"tenant":"north","form":%q,"fields":{"note":%q}}}`,
			id, sent.Format(time.RFC3339Nano), form, note)
	}
	pack := "[" + job("other", "contact", "kept") + "," + job("mine", "contact", "private") + "," + job("mine", "signup", "kept") + "]"
	h.Drain() // which makes the container
	h.Check(blobstore.Open(h.Storage, wire.PayloadContainer).Write(t.Context(), name, []byte(pack), blobstore.Upload{}))
	return fmt.Sprintf(`{"_stoker":{"payload":%q}}`, name)
}

// expectErased checks that only the private submission is gone, from the table and from the payloads.
func expectErased(t *testing.T, h *handlertest.Harness, payloads ...string) {
	t.Helper()
	rows := h.Rows(form.Table, "")
	if len(rows) != 2 || rows[0].Props["note"].Text() != "kept" || rows[1].Props["note"].Text() != "kept" {
		t.Errorf("want the two other submissions, got %+v", rows)
	}
	for _, name := range payloads {
		_, text, err := blobstore.Open(h.Storage, wire.PayloadContainer).Read(t.Context(), name, wire.MaxPayload)
		h.Check(err)
		if strings.Contains(string(text), "private") || strings.Count(string(text), "kept") != 2 {
			t.Errorf("the payload %s is %s", name, text)
		}
	}
	if letters := h.DeadLetters(); len(letters) > 0 {
		t.Errorf("the dead letters are %+v", letters)
	}
}

func TestAnErasedSubmissionLeavesEveryPayloadAndItsNeighboursStay(t *testing.T) {
	h := newHarness(t)
	sent := time.Now()
	first, resent := sharedPayload(t, h, "first", sent), sharedPayload(t, h, "resent", sent)
	for _, message := range []string{first, resent} {
		h.Post(message)
		h.Drain()
	}
	if result := h.Do(erasure(form.RowKey("north", "mine"))); result.Outcome != jobs.Applied {
		t.Errorf("the result is %+v", result)
	}
	expectErased(t, h, "first", "resent")

	h.Post(first, sharedPayload(t, h, "late", sent))
	h.Drain()
	expectErased(t, h, "first", "late")
}

func TestAnErasureThatArrivesFirstStopsItsSubmission(t *testing.T) {
	h := newHarness(t)
	h.Do(erasure("mine"), jobs.WithTime(time.Now().Add(-2*time.Hour)))
	h.Post(sharedPayload(t, h, "late", time.Now()))
	h.Drain()
	expectErased(t, h, "late")
	if result := h.Do(enquiry("north", jobs.Fields{"note": "private"}), jobs.WithID("mine")); result.Outcome != jobs.Superseded {
		t.Errorf("the result is %+v", result)
	}
}

func TestAnErasureThatPassesJustBeforeTheInsertStillWins(t *testing.T) {
	h := newHarness(t)
	message := sharedPayload(t, h, "raced", time.Now())
	var once sync.Once
	h.Proxy.Intercept(func(c *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
		if c.Resource == form.Table && c.Partition == "north:contact" && c.Writes() {
			once.Do(func() { h.Wait(h.Send(erasure("mine"), jobs.WithReply())) })
		}
		return forward()
	})
	h.Post(message)
	h.Drain()
	expectErased(t, h, "raced")
}

func TestThePayloadOfASubmissionWithoutAStampIsFound(t *testing.T) {
	h := newHarness(t)
	h.Post(sharedPayload(t, h, "old", time.Now()))
	h.Drain()
	row := h.Row(form.Table, "north:contact", form.RowKey("north", "mine"))
	delete(row.Props, wire.Bookkeeping)
	_, err := h.Storage.Table(form.Table).Partition("north:contact").Commit(t.Context(), storage.Upsert(row.Key, row.Props))
	h.Check(err)
	h.Do(erasure(row.Key))
	expectErased(t, h, "old")
}

func TestThePayloadOfASubmissionThatTheApplicationDeletedIsFound(t *testing.T) {
	h := newHarness(t)
	h.Post(sharedPayload(t, h, "first", time.Now()))
	h.Drain()
	row := h.Row(form.Table, "north:contact", form.RowKey("north", "mine"))
	_, err := h.Storage.Table(form.Table).Partition("north:contact").Commit(t.Context(), storage.Delete(row))
	h.Check(err)
	h.Do(erasure(row.Key))
	expectErased(t, h, "first")
}

func TestThePayloadOfASubmissionThatWaitedBehindAPauseIsFound(t *testing.T) {
	h := newHarness(t)
	message := sharedPayload(t, h, "first", time.Now())
	pauses, pause := control.New(h.Storage), control.Pause{Tenant: "north"}
	h.Check(pauses.Pause(t.Context(), pause))
	h.Post(message)
	h.Drain()
	_, err := pauses.Resume(t.Context(), pause)
	h.Check(err)
	h.Drain()
	h.Row(form.Table, "north:contact", form.RowKey("north", "mine"))
	h.Do(erasure("mine"))
	expectErased(t, h, "first")
}

func TestASubmissionThatCameWithoutAnIDLeavesItsPayload(t *testing.T) {
	submit := func(note string) string {
		return fmt.Sprintf(`{"type":"form.submit","data":{"tenant":"north","form":"contact","fields":{"note":%q}}}`, note)
	}
	linked := func(note string) string {
		return `{"type":"test.nothing","then":` + submit(note) + `}`
	}
	// By itself such a submission is invalid. As a link, it takes an id from the job before it, and is stored.
	for name, job := range map[string]func(note string) string{"as a dead letter": submit, "as a row": linked} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := handlertest.New(t, registerWithNothing)
			h.Drain() // which makes the container
			payloads := blobstore.Open(h.Storage, wire.PayloadContainer)
			h.Check(payloads.Write(t.Context(), "pack", []byte("["+job("kept")+","+job("private")+"]"), blobstore.Upload{}))
			h.Post(`{"_stoker":{"payload":"pack"}}`)
			h.Drain()

			notes := func() map[string]string { // by the id that erases each
				held := map[string]string{}
				for _, letter := range h.DeadLetters() {
					held[letter.ID] = letter.Body
				}
				for _, row := range h.Rows(form.Table, "") {
					held[row.Key] = row.Props["note"].Text()
				}
				return held
			}
			for id, text := range notes() {
				if strings.Contains(text, "private") {
					h.Do(erasure(id))
				}
			}
			_, payload, err := payloads.Read(t.Context(), "pack", wire.MaxPayload)
			h.Check(err)
			left := fmt.Sprint(notes(), string(payload))
			if strings.Contains(left, "private") || strings.Count(left, "kept") != 2 {
				t.Errorf("want only the other submission and its part of the payload, got %s", left)
			}
		})
	}
}

func TestAnErasureLeavesOtherSubmissionsWithTheSameData(t *testing.T) {
	const submit = `"type":"form.submit","data":{"tenant":"north","form":"contact","fields":{"attending":"yes"}}`
	const linked = `{"type":"test.nothing","then":{` + submit + `}}`
	h := handlertest.New(t, registerWithNothing)
	h.Drain() // which makes the container
	payloads := blobstore.Open(h.Storage, wire.PayloadContainer)
	for _, name := range []string{"run", "queued"} {
		h.Check(payloads.Write(t.Context(), name, []byte("["+linked+","+linked+"]"), blobstore.Upload{}))
	}
	h.Post(`{"_stoker":{"payload":"run"}}`, `{`+submit+`}`)
	h.Post(fmt.Sprintf(`{"id":"waiting","runAt":%q,%s}`, time.Now().Add(time.Hour).Format(time.RFC3339), submit))
	h.Drain()

	for _, id := range []string{h.Rows(form.Table, "")[0].Key, h.DeadLetters()[0].ID, "waiting"} {
		h.Do(erasure(id))
	}
	for name, want := range map[string]int{"run": 1, "queued": 2} {
		_, text, err := payloads.Read(t.Context(), name, wire.MaxPayload)
		h.Check(err)
		if strings.Count(string(text), "attending") != want {
			t.Errorf("want %d submissions left in the payload %q, got %s", want, name, text)
		}
	}
}

// nothing is a job that needs no id.
type nothing struct{}

func (nothing) Kind() string { return "test.nothing" }

// registerWithNothing adds the job that does nothing to the form jobs, so that chains can be made.
func registerWithNothing(w *worker.Worker) error {
	form.Register(w)
	worker.Handle(w, func(context.Context, worker.Job, nothing) error { return nil })
	return nil
}

func TestErasingRemovesDeadAndWaitingSubmissionsButNotTheJobsThatFollowThem(t *testing.T) {
	h := newHarness(t)
	tomorrow := time.Now().Add(24 * time.Hour).Format(time.RFC3339)
	const link = `,"then":{"type":"form.submit","data":{"tenant":"north","form":"signup","fields":{"note":"link"}}}`
	private := "private" + strings.Repeat(".", 20_000) // so that the body is in a blob
	// A time that is a day ahead makes a dead letter.
	for name, key := range map[string]string{"dead": "time", "waiting": "runAt"} {
		submit := func(id, note, then string) string {
			return fmt.Sprintf(`{"id":"%s-%s","type":"form.submit",%q:%q,"data":{"tenant":"north","form":"contact","fields":{"note":%q}}%s}`,
				name, id, key, tomorrow, note, then)
		}
		h.Post(submit("alone", private, ""), submit("chained", private, link), submit("other", "kept", ""))
	}
	h.Drain()
	for range 2 {
		for _, id := range []string{"dead-alone", form.RowKey("north", "dead-chained"), "waiting-alone", form.RowKey("north", "waiting-chained")} {
			h.Send(erasure(id))
		}
		h.Drain()
	}

	left := map[string]string{}
	for _, letter := range h.DeadLetters() {
		left[letter.ID] += letter.Body
	}
	store := waiting.New(h.Storage)
	for job, err := range store.List(t.Context(), "north") {
		h.Check(errors.Join(err, store.Load(t.Context(), job)))
		left[job.ID] += string(job.Body)
	}
	want := map[string]string{"dead-chained": `"link"`, "dead-other": `"kept"`, "waiting-chained": `"link"`, "waiting-other": `"kept"`}
	for id, text := range want {
		if len(left) != len(want) || strings.Count(left[id], text) != 1 || strings.Contains(left[id], "private") {
			t.Errorf("%d jobs are left, and %s is %.300s", len(left), id, left[id])
		}
	}
	for _, container := range []string{dead.Container, waiting.Container} {
		for blob, err := range blobstore.Open(h.Storage, container).List(t.Context(), blobstore.Listing{}) {
			t.Errorf("%s still has %+v: %v", container, blob, err)
		}
	}
}

func TestErasingOldSubmissionsCostsNewOnesNoReads(t *testing.T) {
	h := newHarness(t)
	for i := range 20 {
		h.Send(enquiry("north", jobs.Fields{}), jobs.WithID(fmt.Sprint("old", i)), jobs.WithTime(time.Now().Add(-48*time.Hour)))
	}
	h.Drain()
	for _, row := range h.Rows(form.Table, "") {
		h.Send(erasure(row.Key))
	}
	h.Drain()
	var tombstoneReads int
	var mu sync.Mutex
	h.Proxy.Intercept(func(c *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
		mu.Lock()
		if c.Resource == ledger.Table && strings.Contains(fmt.Sprint(c.RowKeys, c.Query), "erased:") {
			tombstoneReads++
		}
		mu.Unlock()
		return forward()
	})
	h.Post(burst(100)...)
	h.Drain()
	if rows := h.Rows(form.Table, ""); len(rows) != 100 || tombstoneReads > 0 {
		t.Errorf("there are %d rows, after %d reads of tombstones", len(rows), tombstoneReads)
	}
}

func TestABatchOfErasuresRemovesItsRowsTogetherWhateverTheirSize(t *testing.T) {
	const submissions = 100
	for _, noteBytes := range []int{10, 30_000} {
		t.Run(fmt.Sprint(noteBytes), func(t *testing.T) {
			h := newHarness(t)
			note := storage.Props{"note": storage.String(strings.Repeat("x", noteBytes))}
			h.Merge(form.Table, "north:contact", "kept", note)
			var erasures []string
			for i := range submissions {
				key := form.RowKey("north", fmt.Sprint(i))
				h.Merge(form.Table, "north:contact", key, note)
				erasures = append(erasures, fmt.Sprintf(`{"id":"erasure-%d","type":"form.delete","time":%q,"data":{"tenant":"north","form":"contact","id":%q}}`,
					i, time.Now().Format(time.RFC3339Nano), key))
			}
			h.Post("[" + strings.Join(erasures, ",") + "]")
			h.Drain()
			if rows := h.Rows(form.Table, ""); len(rows) != 1 || rows[0].Key != "kept" {
				t.Errorf("%d rows are left, want only the one that was not erased", len(rows))
			}
			if alone := h.Proxy.Stats().ByOperation[proxy.DeleteEntity]; alone > submissions/10 {
				t.Errorf("%d rows were deleted one by one", alone)
			}
		})
	}
}
