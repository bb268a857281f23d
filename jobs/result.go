package jobs

import (
	"context"
	"time"

	"github.com/stokerhq/stoker/internal/result"
	"github.com/stokerhq/stoker/internal/sleep"
	"github.com/stokerhq/stoker/storage"
)

// Outcome is how a job ended.
type Outcome string

// The outcomes.
const (
	Applied    Outcome = "applied"    // it took effect, and that can be read now
	Superseded Outcome = "superseded" // a later write had already won
	Refused    Outcome = "refused"    // it was valid but not allowed; the code says why
	Dead       Outcome = "dead"       // it is kept as a dead letter
)

// IDReused is the code of a job that was refused because a job with the same
// id, type and target, but other data, came before it.
const IDReused = "id_reused"

// Result is what the sender of a job learns.
type Result struct {
	Outcome Outcome `json:"outcome"`
	Code    string  `json:"code,omitempty"`
	Value   string  `json:"value,omitempty"` // such as a new item's id, or a report as JSON
	ETag    string  `json:"etag,omitempty"`
	Error   string  `json:"error,omitempty"`
}

// Receipt names a job that was sent.
type Receipt struct {
	Tenant string
	ID     string

	// Fingerprint tells the job from any other that has the same id. It is set
	// for a job that asks for a reply. Without it, the receipt stands for the
	// first job with that id to end.
	Fingerprint string
}

// Results returns the outcomes that are stored by now, of jobs that asked for a
// reply. Many are read in far fewer calls than with [Receipt.Result].
func Results(ctx context.Context, account *storage.Account, receipts ...Receipt) (map[Receipt]Result, error) {
	keys := make([]result.Key, len(receipts))
	for i, r := range receipts {
		keys[i] = result.Key(r)
	}
	rows, err := result.Read(ctx, account, keys)
	if err != nil {
		return nil, err
	}
	results := make(map[Receipt]Result, len(rows))
	for key, props := range rows {
		results[Receipt(key)] = Result(result.Decode[Outcome](props))
	}
	return results, nil
}

// Result returns the outcome of a job that asked for a reply, or false if it has none yet.
func (r Receipt) Result(ctx context.Context, account *storage.Account) (Result, bool, error) {
	results, err := Results(ctx, account, r)
	outcome, stored := results[r]
	return outcome, stored, err
}

// Wait polls for the outcome of a job that asked for a reply, until ctx ends.
func (r Receipt) Wait(ctx context.Context, account *storage.Account) (Result, error) {
	for delay := 20 * time.Millisecond; ; delay = min(delay*3/2, time.Second) {
		outcome, stored, err := r.Result(ctx, account)
		if stored || err != nil {
			return outcome, err
		}
		if err := sleep.For(ctx, delay); err != nil {
			return Result{}, err
		}
	}
}
