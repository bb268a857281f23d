package ledger

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/stokerhq/stoker/internal/batcher"
	"github.com/stokerhq/stoker/internal/callopt"
	"github.com/stokerhq/stoker/storage"
)

// NoWatermark is the watermark of a collection in which nothing was ever deleted.
const NoWatermark = -1

const watermarkProp = "nanos"

// WatermarkOf returns the Unix nanoseconds in a row of [Watermarks], which may be nil.
func WatermarkOf(row *storage.Row) int64 {
	if row == nil {
		return NoWatermark
	}
	return row.Props.Int(watermarkProp)
}

// RaiseWatermark makes sure that a collection's watermark is at least nanos.
// The view is of the tenant's partition.
func RaiseWatermark(ctx context.Context, view *storage.View, itemType string, nanos int64) error {
	return view.UpdateEach(ctx, []string{WatermarkKey(itemType)}, func(key string, row *storage.Row) storage.Write {
		if WatermarkOf(row) >= nanos {
			return storage.Write{}
		}
		return storage.Put(key, row, storage.Props{watermarkProp: storage.Int(nanos)})
	})
}

const (
	// Reads are shared while more than this many are under way.
	crowd = 8

	// rowsPerRead is how many rows a query may return for each read that it replaces.
	rowsPerRead = 8

	// maxSharedReads keeps a query's rows within one page.
	maxSharedReads = 1000 / rowsPerRead

	// queryTimeout keeps one tenant's slow partition from holding up the others for long.
	queryTimeout = time.Second

	// restAfterMiss is how long reads are not shared after a query that did not answer them.
	restAfterMiss = time.Minute
)

// WatermarkReader reads watermarks. It is safe for concurrent use.
//
// A batch reads its watermark twice, which is most of its calls if it has only a
// few items. So the reads that many batches make at once share one query over
// their tenants' partitions. That query starts after each of the reads did, so
// its answer is as fresh as their own would be. It works only while those
// partitions hold few rows. Otherwise each batch reads for itself.
type WatermarkReader struct {
	table   *storage.Table
	queries batcher.Batcher[*sharedRead]

	reading  atomic.Int64
	missedAt atomic.Pointer[time.Time] // when a query last left its reads unanswered
}

// sharedRead is a read that waits for a query.
type sharedRead struct {
	tenant, key string
	row         *storage.Row // set by the query, if the row exists
}

// errUnanswered has each read of a query make a call of its own.
var errUnanswered = errors.New("the query did not cover all of its partitions")

// NewWatermarkReader returns a reader for an account's ledger.
func NewWatermarkReader(account *storage.Account) *WatermarkReader {
	r := &WatermarkReader{table: Open(account)}
	r.queries = batcher.Batcher[*sharedRead]{Send: r.query, EagerCalls: 1, MaxCalls: 1, MaxItems: maxSharedReads}
	return r
}

// Read returns a collection's watermark, as it was at some moment during the call.
func (r *WatermarkReader) Read(ctx context.Context, tenant, itemType string) (int64, error) {
	key := WatermarkKey(itemType)
	crowded := r.reading.Add(1) > crowd
	defer r.reading.Add(-1)
	// Outside ASCII, Go and the service may disagree on which names lie in a range.
	sortable := !strings.ContainsFunc(tenant, func(c rune) bool { return c > unicode.MaxASCII })
	if crowded && sortable && !r.resting() {
		read := &sharedRead{tenant: tenant, key: key}
		ticket := batcher.NewTicket(0, read)
		r.queries.Add(ticket)
		if ticket.Wait(ctx) == nil {
			return WatermarkOf(read.row), nil
		}
	}
	row, err := r.table.Partition(tenant).Find(ctx, key)
	return WatermarkOf(row), err
}

func (r *WatermarkReader) resting() bool {
	missedAt := r.missedAt.Load()
	return missedAt != nil && time.Since(*missedAt) < restAfterMiss
}

// query answers all the reads, or fails.
func (r *WatermarkReader) query(reads []*sharedRead) error {
	if r.resting() {
		return errUnanswered
	}
	ctx, cancel := context.WithTimeout(callopt.Once(context.Background()), queryTimeout)
	defer cancel()
	byTenant := func(a, b *sharedRead) int { return strings.Compare(a.tenant, b.tenant) }
	from := storage.Where("PartitionKey", storage.AtLeast, slices.MinFunc(reads, byTenant).tenant)
	to := storage.Where("PartitionKey", storage.AtMost, slices.MaxFunc(reads, byTenant).tenant)
	// A filter on the RowKey would hide how many rows the service has to scan.
	rows, next, err := r.table.Page(ctx, storage.Query{
		Filter:   from.And(to),
		Select:   []string{watermarkProp},
		PageSize: rowsPerRead * max(len(reads), crowd),
	}, storage.Cursor{})
	if err != nil || !next.Done() {
		now := time.Now()
		r.missedAt.Store(&now)
		return errUnanswered
	}
	for _, read := range reads {
		i := slices.IndexFunc(rows, func(row *storage.Row) bool { return row.Partition == read.tenant && row.Key == read.key })
		if i >= 0 {
			read.row = rows[i]
		}
	}
	return nil
}
