// Package form runs form.submit and form.delete.
package form

import (
	"context"
	"maps"

	"github.com/google/uuid"
	"golang.org/x/sync/semaphore"

	"github.com/stokerhq/stoker/internal/column"
	"github.com/stokerhq/stoker/internal/event"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/worker"
)

// Table holds the submissions.
const Table = "FormSubmissions"

// Register has w run form.submit and form.delete.
func Register(w *worker.Worker) {
	clearing := semaphore.NewWeighted(1)
	formOf := func(batch []worker.Job) form {
		lane := jobs.LaneOf(batch[0].Args)
		return form{account: w.Config().Account, tenant: lane.Tenant, name: lane.Key, clearing: clearing}
	}
	w.Need(storage.Tables(Table))
	w.HandleBatch(func(ctx context.Context, batch []worker.Job) ([]worker.Outcome, error) {
		return formOf(batch).submit(ctx, batch)
	}, jobs.TypeOf[jobs.Submit]())
	w.HandleBatch(func(ctx context.Context, batch []worker.Job) ([]worker.Outcome, error) {
		return formOf(batch).delete(ctx, batch)
	}, jobs.TypeOf[jobs.FormDelete]())
}

// form is one form of one tenant.
type form struct {
	account      *storage.Account
	tenant, name string

	// clearing lets a worker hold only one payload at a time for erasures.
	clearing *semaphore.Weighted
}

func (f form) rows() *storage.View {
	return f.account.Table(Table).Partition(f.tenant + ":" + f.name).View()
}

// RowKey is the UUID under which a job's submission is stored.
func RowKey(tenant, jobID string) string {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte("stoker:"+tenant+":"+jobID)).String()
}

// submission is a valid job on its way into the table.
type submission struct {
	worker.Job
	key     string
	props   storage.Props
	outcome *worker.Outcome
}

func (s submission) receipt() receipt { return newReceipt(s.Version.Time(), s.key, s.Digest) }

// submit stores the submissions of one form.
//
// While a row exists, it shows that its job was done. The job's receipt shows
// that after the row is erased. So receipts are read first and written last: a
// crash in between leaves a row without a receipt, which the redelivery adds.
func (f form) submit(ctx context.Context, batch []worker.Job) ([]worker.Outcome, error) {
	outcomes := make([]worker.Outcome, len(batch))
	var submissions []submission
	var wanted []receipt
	for i, job := range batch {
		props, err := column.FromSubmission(job.Args.(jobs.Submit).Fields)
		if err != nil {
			outcomes[i].Err = worker.Invalid(err)
			continue
		}
		props[column.SubmittedAt] = column.ISOTime(job.Version.Time())
		s := submission{Job: job, key: RowKey(f.tenant, job.ID), props: props, outcome: &outcomes[i]}
		submissions = append(submissions, s)
		wanted = append(wanted, s.receipt())
	}

	receipts := openReceipts(f.account, f.tenant, f.name)
	if err := receipts.read(ctx, wanted); err != nil {
		return nil, err
	}
	erased := openErasures(f.account, f.tenant, f.name)
	if err := erased.readFor(ctx, submissions); err != nil {
		return nil, err
	}
	rows := f.rows()
	if err := insert(ctx, rows, submissions, receipts, erased); err != nil {
		return nil, err
	}
	if err := f.finishErasures(ctx, rows, submissions, erased); err != nil {
		return nil, err
	}
	var stored []receipt
	for _, s := range submissions {
		*s.outcome = outcomeOf(s, rows, receipts, erased)
		if s.outcome.Err == nil && !s.outcome.Superseded {
			stored = append(stored, s.receipt())
		}
	}
	if err := receipts.add(ctx, stored); err != nil {
		return nil, err
	}
	return outcomes, f.announce(ctx, submissions, rows)
}

// announce tells of the submissions that are in the table.
func (f form) announce(ctx context.Context, submissions []submission, rows *storage.View) error {
	if !event.On(ctx) {
		return nil
	}
	var events []event.Event
	for _, s := range submissions {
		if s.outcome.Err == nil && rows.Row(s.key) != nil {
			data := map[string]string{"tenant": f.tenant, "form": f.name, "id": s.key}
			events = append(events, event.Event{Type: event.FormSubmitted, Tenant: f.tenant, Key: event.Key(f.name, s.key), Data: data})
		}
	}
	return event.AnnounceSoon(ctx, events...)
}

// insert adds the rows of the submissions that are neither done nor erased, and has
// each row name its payloads. Afterwards rows holds the row of every submission
// that has one in the table.
func insert(ctx context.Context, rows *storage.View, submissions []submission, receipts *receipts, erased *erasures) error {
	var keys []string
	fresh := map[string]*submission{}
	payloads := map[string][]string{}
	for i, s := range submissions {
		keys = append(keys, s.key)
		if s.Payload != "" {
			payloads[s.key] = append(payloads[s.key], s.Payload)
		}
		if !receipts.has(s.receipt()) && !erased.has(s.key) && fresh[s.key] == nil {
			fresh[s.key] = &submissions[i]
			rows.Assume(s.key)
		}
	}
	err := rows.UpdateEach(ctx, keys, func(key string, row *storage.Row) storage.Write {
		if row != nil {
			return notePayloads(row, payloads[key])
		}
		s := fresh[key]
		if s == nil {
			return storage.Write{}
		}
		stamp, inPayload := stamp{Digest: s.Digest, Requeued: s.Requeued}.withPayloads(payloads[key])
		if inPayload {
			stamp.Place = s.Version.Place
		}
		s.props[wire.Bookkeeping] = stamp.value()
		return storage.Insert(key, s.props)
	})
	return rows.IgnoreRejected(err)
}

// notePayloads is for a repeat, which may have come in another payload than the first delivery.
func notePayloads(row *storage.Row, names []string) storage.Write {
	stamp, stamped := stampOf(row)
	stamp, added := stamp.withPayloads(names)
	if !stamped || !added {
		return storage.Write{}
	}
	props := maps.Clone(row.Props)
	props[wire.Bookkeeping] = stamp.value()
	return storage.Put(row.Key, row, props)
}

// finishErasures looks for tombstones again, since a whole form.delete may have
// passed just before an insert. It leaves nothing of the erased submissions.
func (f form) finishErasures(ctx context.Context, rows *storage.View, submissions []submission, erased *erasures) error {
	if err := erased.readFor(ctx, submissions); err != nil {
		return err
	}
	var gone selection
	var payloads []string
	for _, s := range submissions {
		if !erased.has(s.key) {
			continue
		}
		gone.keys = append(gone.keys, s.key)
		if s.Payload != "" {
			gone.addTraces(s.Version.Place, s.Digest, s.Payload)
			payloads = append(payloads, s.Payload)
		}
	}
	if err := f.remove(ctx, rows, gone.keys); err != nil {
		return err
	}
	return f.clearPayloads(ctx, payloads, gone)
}

func outcomeOf(s submission, rows *storage.View, receipts *receipts, erased *erasures) worker.Outcome {
	row := rows.Row(s.key)
	switch {
	case row != nil && isRowOf(row, s.Digest):
		return worker.Outcome{Value: s.key, ETag: row.ETag}
	case receipts.has(s.receipt()): // It was stored, and has been erased since.
		return worker.Outcome{Value: s.key}
	case erased.has(s.key):
		return worker.Outcome{Value: s.key, Superseded: true}
	case row != nil:
		return worker.Outcome{Err: worker.RefuseReusedID(s.Job)}
	}
	return worker.Outcome{Err: worker.Invalid(rows.Rejected(s.key))}
}
