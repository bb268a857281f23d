package form

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/stokerhq/stoker/internal/callopt"
	"github.com/stokerhq/stoker/internal/column"
	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/worker"
)

// A row may have 1 MiB. So a batch whose read takes over maxBatchBytes is erased
// in parts of largeRowsAtOnce. Smaller parts would not get under that limit, since
// the range of even a few random keys covers much of the form.
const (
	maxBatchBytes   = 1 << 20
	largeRowsAtOnce = 16
)

// deleteOverRead is the [storage.View.OverRead] of a batch of small rows. Its keys
// are random, so it would otherwise read each of them by itself.
const deleteOverRead = 4

// delete erases submissions of one form.
//
// The tombstone goes first, and the row is read again afterwards. A submission
// looks for the tombstone after its insert. So whichever comes second removes the row.
func (f form) delete(ctx context.Context, batch []worker.Job) ([]worker.Outcome, error) {
	all := f.keysOf(batch...)
	partSize := len(batch)
	rows := f.rows()
	rows.OverRead = deleteOverRead
	err := rows.Read(callopt.WithReadLimit(ctx, maxBatchBytes), all...)
	if errors.Is(err, storage.ErrTooLarge) {
		partSize = largeRowsAtOnce
		rows = f.rows()
	} else if err != nil {
		return nil, err
	}

	var unstored []string
	for part := range slices.Chunk(batch, partSize) {
		keys, err := f.deletePart(ctx, rows, part)
		if err != nil {
			return nil, err
		}
		unstored = append(unstored, keys...)
		rows = f.rows()
	}
	return make([]worker.Outcome, len(batch)), f.eraseUnstored(ctx, all, unstored)
}

// deletePart writes tombstones and removes rows. It returns the keys of the jobs that found no row.
func (f form) deletePart(ctx context.Context, rows *storage.View, part []worker.Job) (unstored []string, err error) {
	all := f.keysOf(part...)
	if err := rows.Read(ctx, all...); err != nil {
		return nil, err
	}
	erased := openErasures(f.account, f.tenant, f.name)
	if err := erased.read(ctx, all); err != nil {
		return nil, err
	}

	var fresh []string
	var until time.Time
	for _, job := range part {
		keys := f.keysOf(job)
		stored := slices.IndexFunc(keys, func(key string) bool { return rows.Row(key) != nil })
		if stored >= 0 {
			fresh = append(fresh, keys[stored])
			until = later(until, submittedAt(rows.Row(keys[stored])).Add(ledger.ClockMargin))
			continue
		}
		unstored = append(unstored, keys...)
		if !slices.ContainsFunc(keys, erased.has) { // The submission may yet come, with any time.
			fresh = append(fresh, keys...)
			until = time.Now().Add(wire.Retention)
		}
	}
	if err := erased.add(ctx, fresh, until); err != nil {
		return nil, err
	}
	rows.Forget(all...)
	return unstored, f.remove(ctx, rows, slices.DeleteFunc(all, func(key string) bool { return !erased.has(key) }))
}

// keysOf returns the RowKeys that form.delete jobs can mean.
func (f form) keysOf(deletes ...worker.Job) (keys []string) {
	for _, job := range deletes {
		id := job.Args.(jobs.FormDelete).ID
		keys = append(keys, id, RowKey(f.tenant, id))
	}
	return keys
}

// remove deletes the rows of erased submissions. It clears their payloads
// first, because only the rows say which those are.
func (f form) remove(ctx context.Context, rows *storage.View, keys []string) error {
	return rows.Update(ctx, keys, func(keys []string) ([]storage.Write, error) {
		var found []*storage.Row
		var writes []storage.Write
		erased := selection{keys: keys}
		for _, key := range keys {
			if row := rows.Row(key); row != nil {
				stamp, _ := stampOf(row)
				erased.addTraces(stamp.Place, stamp.Digest, stamp.Payloads...)
				found = append(found, row)
				writes = append(writes, storage.Delete(row))
			}
		}
		payloads, err := f.payloadsOf(ctx, found)
		if err != nil {
			return nil, err
		}
		return writes, f.clearPayloads(ctx, payloads, erased)
	})
}

// submittedAt is the time of a row's job, or else of the row.
func submittedAt(row *storage.Row) time.Time {
	submitted := row.Props.Time(column.SubmittedAt)
	if submitted.IsZero() {
		return row.Timestamp
	}
	return submitted
}
