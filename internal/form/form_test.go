package form_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/uuid"

	"github.com/stokerhq/stoker/internal/form"
	"github.com/stokerhq/stoker/internal/handlertest"
	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/proxy"
	"github.com/stokerhq/stoker/test/rig"
	"github.com/stokerhq/stoker/worker"
)

func TestMain(m *testing.M) { rig.Main(m) }

func newHarness(t *testing.T) *handlertest.Harness {
	t.Parallel()
	return handlertest.New(t, func(w *worker.Worker) error { form.Register(w); return nil })
}

func enquiry(tenant string, fields jobs.Fields) jobs.Submit {
	return jobs.Submit{Tenant: tenant, Form: "contact", Fields: fields}
}

func TestASubmissionKeepsEveryFieldWhateverItsName(t *testing.T) {
	h := newHarness(t)
	sent := time.Now().Add(-time.Hour)
	result := h.Do(enquiry("north", jobs.Fields{
		"name": "Åse", "guests": 3, "topics": []string{"a"}, "left": nil, "e-mail": "a@example.com", "submittedAt": "never", "RowKey": 1,
		"__proto__": 2,
	}), jobs.WithTime(sent))

	row := h.Row(form.Table, "north:contact", result.Value)
	if _, err := uuid.Parse(result.Value); err != nil || row == nil || result.Outcome != jobs.Applied || result.ETag != row.ETag {
		t.Fatalf("the result is %+v and the row %+v", result, row)
	}
	want := storage.Props{
		"name": storage.String("Åse"), "guests": storage.Int(3), "topics": storage.String(`["a"]`),
		"submittedAt": storage.String(sent.UTC().Format("2006-01-02T15:04:05.000Z")),
		"extraFields": storage.String(`{"RowKey":1,"__proto__":2,"e-mail":"a@example.com","submittedAt":"never"}`),
	}
	delete(row.Props, wire.Bookkeeping)
	if diff := cmp.Diff(want, row.Props); diff != "" {
		t.Error(diff)
	}
}

func TestARepeatLeavesTheRowAsTheApplicationHasChangedIt(t *testing.T) {
	h := newHarness(t)
	job := enquiry("north", jobs.Fields{"name": "Åse"})
	key := h.Do(job, jobs.WithID("one")).Value
	read := h.Merge(form.Table, "north:contact", key, storage.Props{"read": storage.Bool(true)})

	h.Send(job, jobs.WithID("one"))
	h.Send(job, jobs.WithID("one"))
	h.Send(enquiry("south", job.Fields), jobs.WithID("one"))
	h.Drain()
	if rows := h.Rows(form.Table, ""); len(rows) != 2 || rows[0].ETag != read.ETag || rows[1].Partition != "south:contact" {
		t.Errorf("want north's row untouched and one for south, got %+v", rows)
	}
}

func TestSubmissionsAreStoredOnceThroughLostRepliesAndBesideABadOne(t *testing.T) {
	h := newHarness(t)
	faults := proxy.Mixed(0.4)
	faults.Only = func(c *proxy.Call) bool { return c.Resource == form.Table }
	h.Proxy.SetFaults(faults)
	job := func(id int, text string) string {
		return fmt.Sprintf(`{"id":"%d","type":"form.submit","time":%q,"data":{"tenant":"north","form":"contact","fields":{"note":%q}}}`,
			id, time.Now().Format(time.RFC3339), text)
	}
	var pack []string
	for id := range 150 {
		pack = append(pack, job(id, "hello"))
	}
	h.Post("["+strings.Join(pack, ",")+"]", "["+strings.Join(pack[100:], ",")+","+job(150, strings.Repeat("x", 32_001))+"]")
	h.Drain()

	if n := len(h.Rows(form.Table, "")); n != 150 {
		t.Errorf("there are %d rows, want 150", n)
	}
	if letters := h.DeadLetters(); len(letters) != 1 || !strings.Contains(letters[0].Error, `"note"`) {
		t.Errorf("want one dead letter that names the field, got %+v", letters)
	}
}

func TestAnIDThatIsUsedAgainForOtherFieldsIsRefused(t *testing.T) {
	h := newHarness(t)
	send := func(form, name string) jobs.Receipt {
		return h.Send(jobs.Submit{Tenant: "north", Form: form, Fields: jobs.Fields{"name": name}}, jobs.WithID("request"), jobs.WithReply())
	}
	first, sameBatch, otherForm := send("contact", "Åse"), send("contact", "Bo"), send("signup", "Bo")
	h.Drain()
	later := send("contact", "Cato")
	h.Drain()

	for _, receipt := range []jobs.Receipt{first, otherForm} {
		if result := h.Wait(receipt); result.Outcome != jobs.Applied {
			t.Errorf("got %+v, want it applied", result)
		}
	}
	for _, receipt := range []jobs.Receipt{sameBatch, later} {
		if result := h.Wait(receipt); result.Outcome != jobs.Refused || result.Code != jobs.IDReused {
			t.Errorf("got %+v, want it refused", result)
		}
	}
	if rows := h.Rows(form.Table, ""); len(rows) != 2 || rows[0].Props["name"].Text() != "Åse" {
		t.Errorf("want the first submission of each form, got %+v", rows)
	}
}

// burst returns messages with n submissions that all have the same time.
func burst(n int) (messages []string) {
	now := time.Now().Format(time.RFC3339)
	var pack []string
	for id := range n {
		pack = append(pack, fmt.Sprintf(`{"id":"%d","type":"form.submit","time":%q,"data":{"tenant":"north","form":"contact","fields":{}}}`, id, now))
	}
	for part := range slices.Chunk(pack, 400) {
		messages = append(messages, "["+strings.Join(part, ",")+"]")
	}
	return messages
}

func TestErasedSubmissionsStayErasedWhenTheirJobsAreDeliveredAgain(t *testing.T) {
	h := newHarness(t)
	const n = 2600 // more receipts than share a row
	messages := burst(n)
	h.Post(messages...)
	h.Drain()
	rows := h.Rows(form.Table, "")
	if written := h.Proxy.Stats().RowsWritten[ledger.Table]; len(rows) != n || written > n/20 {
		t.Fatalf("%d submissions were stored, with %d writes to the ledger", len(rows), written)
	}

	for part := range slices.Chunk(rows, storage.MaxTransactionRows) {
		var deletes []storage.Write
		for _, row := range part {
			deletes = append(deletes, storage.Delete(row))
		}
		_, err := h.Storage.Table(form.Table).Partition("north:contact").Commit(t.Context(), deletes...)
		h.Check(err)
	}
	h.Post(messages...)
	h.Drain()
	if rows, letters := h.Rows(form.Table, ""), h.DeadLetters(); len(rows) != 0 || len(letters) != 0 {
		t.Errorf("%d submissions came back, and there are %d dead letters", len(rows), len(letters))
	}
}
