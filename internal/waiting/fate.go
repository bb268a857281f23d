package waiting

import (
	"context"
	"time"

	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
)

// Fate says whether a job that can be cancelled may still run.
//
// It is the decision of one receipt in the ledger. The worker that is about to
// run the job and whoever cancels it both try to insert that receipt, and only
// one can. So no job is both cancelled and run, in whichever order the two come.
type Fate string

// The fates. Only Undecided ever changes.
const (
	Undecided Fate = ""
	Started   Fate = "started"
	Cancelled Fate = "cancelled"
)

// fateReceipts returns receipts that are kept for 30 days after the given time.
func fateReceipts(ids []string, at time.Time) []ledger.Receipt {
	receipts := make([]ledger.Receipt, len(ids))
	for i, id := range ids {
		receipts[i] = ledger.Receipt{Job: jobs.Version{ID: id, Nanos: at.UnixNano()}, Kind: ledger.FateKind}
	}
	return receipts
}

func fatesIn(set *ledger.ReceiptSet, receipts []ledger.Receipt) map[string]Fate {
	fates := make(map[string]Fate, len(receipts))
	for _, r := range receipts {
		_, decision := set.Find(r)
		fates[r.Job.ID] = Fate(decision)
	}
	return fates
}

func (s *Store) receipts(tenant string) *storage.View {
	view := ledger.ReceiptsOf(s.account, tenant).View()
	view.OverRead = ledger.ReceiptOverRead
	return view
}

// Fates returns those of a tenant's jobs, by their ids.
func (s *Store) Fates(ctx context.Context, tenant string, ids ...string) (map[string]Fate, error) {
	receipts := fateReceipts(ids, time.Now())
	set, err := ledger.ReadReceipts(ctx, s.receipts(tenant), receipts...)
	if err != nil {
		return nil, err
	}
	return fatesIn(set, receipts), nil
}

// Start must precede the run of jobs that can be cancelled. Those whose fate is then [Started] may run.
func (s *Store) Start(ctx context.Context, tenant string, ids ...string) (map[string]Fate, error) {
	return s.decide(ctx, tenant, fateReceipts(ids, time.Now()), Started)
}

// decide gives a fate to the jobs that have none, and returns the fates of all.
func (s *Store) decide(ctx context.Context, tenant string, receipts []ledger.Receipt, fate Fate) (map[string]Fate, error) {
	view := s.receipts(tenant)
	view.Assume(ledger.ReceiptKeys(receipts)...)
	set, err := ledger.Record(ctx, view, receipts, func(int) (string, error) { return string(fate), nil })
	if err != nil {
		return nil, err
	}
	return fatesIn(set, receipts), nil
}
