package media

import (
	"context"
	"slices"

	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/internal/collection"
	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/internal/mediaindex"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/worker"
)

// What may be decided for a delete. Receipts store these words, and the
// refusals are also the codes of their outcomes.
const (
	decidedTrash      = "trash"
	decidedSuperseded = "superseded"
	refusedInUse      = "in_use"
	refusedLocked     = "locked"
)

// deletesAtOnce fill a transaction, each with a receipt and a total.
const deletesAtOnce = storage.MaxTransactionRows / 2

type deleteJob = pathJob[jobs.MediaDelete]

// deletion is the work on a batch's deletes.
type deletion struct {
	*batch
	deletes  []deleteJob
	recorded *ledger.ReceiptSet

	// unrecorded are the decisions that hold for this delivery only.
	unrecorded map[ledger.Receipt]string
}

// delete applies media.delete. It decides, and writes each order into the
// blob's total together with the job's receipt. Moving the blobs is left to the
// index, as it is for any job that finds such an order.
func (b *batch) delete(ctx context.Context) error {
	deletes, hashes := pick(b, func(d jobs.MediaDelete) string { return d.Path })
	if len(deletes) == 0 {
		return nil
	}
	// Projecting first finishes any restore, and reads what the application has counted.
	if err := b.session.Project(ctx, hashes...); err != nil {
		return err
	}
	d := &deletion{batch: b, deletes: deletes, unrecorded: map[ledger.Receipt]string{}}
	err := b.session.Ledger.Transact(ctx, func() (_ []storage.Write, err error) {
		d.recorded, err = ledger.ReadReceipts(ctx, b.session.Ledger, receiptsOf(deletes, ledger.MediaDeleteKind)...)
		if err != nil {
			return nil, err
		}
		if err := b.session.ReadTotals(ctx, hashes...); err != nil {
			return nil, err
		}
		return d.nextTransaction(ctx)
	})
	if err != nil {
		return err
	}
	for _, job := range deletes {
		*job.outcome = d.outcome(job)
	}
	if err := b.session.FinishDeletes(ctx, pathsOf(deletes)...); err != nil {
		return err
	}
	for _, job := range deletes {
		if *job.outcome == (worker.Outcome{}) && d.cancelled(job) {
			job.outcome.Err = refusal(job, refusedLocked)
		}
	}
	return d.nameUsers(ctx)
}

func pathsOf(deletes []deleteJob) []string {
	paths := make([]string, len(deletes))
	for i, job := range deletes {
		paths[i] = job.path
	}
	return paths
}

// cancelled reports whether the service has refused the last attempt to delete the blob.
func (d *deletion) cancelled(job deleteJob) bool {
	return d.session.Total(job.hash).LockedETag != "" && d.session.Record(job.hash) != nil
}

// undecided reports whether a job is new, or is the retry of a dead letter whose delete was cancelled.
func (d *deletion) undecided(job deleteJob) bool {
	receipt := job.receipt(ledger.MediaDeleteKind)
	if d.unrecorded[receipt] != "" {
		return false
	}
	status, decision := d.recorded.Find(receipt)
	return status == ledger.New || decision == decidedTrash && !job.Reply && d.cancelled(job)
}

// nextTransaction decides some of the jobs, and returns their receipts and orders.
func (d *deletion) nextTransaction(ctx context.Context) ([]storage.Write, error) {
	open := slices.DeleteFunc(slices.Clone(d.deletes), func(job deleteJob) bool { return !d.undecided(job) })
	for some := range slices.Chunk(open, deletesAtOnce) {
		decisions, blobs, err := d.decide(ctx, some)
		if err != nil {
			return nil, err
		}
		var writes []storage.Write
		size := 0
		written := map[string]bool{} // by hash: a transaction may name each total once
		for i, job := range some {
			if written[job.hash] {
				continue
			}
			more := d.record(job, decisions[i], blobs[job.path])
			for _, write := range more {
				size += write.Size()
			}
			if size > storage.MaxTransactionBytes && len(writes) > 0 { // A total may hold a large saved row.
				break
			}
			writes = append(writes, more...)
			written[job.hash] = len(more) > 0
		}
		if len(writes) > 0 {
			return writes, nil
		}
	}
	return nil, nil
}

// decide returns each job's decision, and the blobs by path. It reads a blob after
// its total was read, so that an order never replaces the order for a newer blob.
func (d *deletion) decide(ctx context.Context, some []deleteJob) ([]string, map[string]*blobstore.Blob, error) {
	strayUses, err := d.session.StrayUses(ctx, pathsOf(some)...)
	if err != nil {
		return nil, nil, err
	}
	ownerUses, err := collection.UsedByOwners(ctx, d.account, pathsOf(some))
	if err != nil {
		return nil, nil, err
	}
	used := func(job deleteJob) bool {
		return d.session.Total(job.hash).Uses(d.session.Record(job.hash)) > 0 || strayUses[job.path] || ownerUses[job.path]
	}
	unused := slices.DeleteFunc(slices.Clone(some), used)
	blobs, err := d.session.FindToDelete(ctx, pathsOf(unused))
	if err != nil {
		return nil, nil, err
	}
	decisions := make([]string, len(some))
	for i, job := range some {
		blob := blobs[job.path]
		switch {
		case used(job):
			decisions[i] = refusedInUse
		case blob != nil && mediaindex.Newer(blob, d.session.Record(job.hash), job.Version.Time()):
			decisions[i] = decidedSuperseded
		case blob != nil && blob.Lock != "":
			decisions[i] = refusedLocked
		default:
			decisions[i] = decidedTrash
		}
	}
	return decisions, blobs, nil
}

// record returns the writes that store a decision. It returns none for a
// refusal that becomes a dead letter, so that a retry is decided afresh.
func (d *deletion) record(job deleteJob, decision string, blob *blobstore.Blob) (writes []storage.Write) {
	receipt := job.receipt(ledger.MediaDeleteKind)
	status, _ := d.recorded.Find(receipt)
	refused := decision == refusedInUse || decision == refusedLocked
	orders := decision == decidedTrash && blob != nil
	switch {
	case refused && !job.Reply, status == ledger.Done && !orders:
		d.unrecorded[receipt] = decision
	case status == ledger.Done: // A retry keeps the receipt that it has.
	case d.recorded.Claim(receipt):
		writes = append(writes, d.recorded.Insert(receipt, decision))
	default: // Another job with its id is in this transaction, so it waits for the next.
		return nil
	}
	if orders {
		writes = append(writes, d.session.OrderDelete(blob))
	}
	return writes
}

func (d *deletion) outcome(job deleteJob) worker.Outcome {
	receipt := job.receipt(ledger.MediaDeleteKind)
	status, _ := d.recorded.Find(receipt)
	if status == ledger.Reused {
		return worker.Outcome{Err: worker.RefuseReusedID(job.Job)}
	}
	decision := d.decision(job)
	return worker.Outcome{Superseded: decision == decidedSuperseded, Err: refusal(job, decision)}
}

// decision returns what holds for a job on this delivery. It is empty if the job reuses an id.
func (d *deletion) decision(job deleteJob) string {
	receipt := job.receipt(ledger.MediaDeleteKind)
	status, decision := d.recorded.Find(receipt)
	if status == ledger.Reused {
		return ""
	}
	if latest, ok := d.unrecorded[receipt]; ok {
		return latest
	}
	return decision
}

// refusal returns the error for a decision, or nil if it is no refusal.
func refusal(job deleteJob, decision string) error {
	switch decision {
	case refusedInUse:
		return worker.Refuse(decision, "%q is in use; remove its uses first", job.path)
	case refusedLocked:
		return worker.Refuse(decision, "%q cannot be moved to the trash: it is leased, archived, immutable or encrypted with a customer's key, or it has snapshots", job.path)
	}
	return nil
}
