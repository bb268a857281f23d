package ledger

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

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
	table *storage.Table

	mu        sync.Mutex
	reading   int
	gathering *sharedQuery // the query that has not started yet, or nil
	latest    *sharedQuery
	restUntil time.Time
}

// sharedQuery is one query, and the reads that wait for it.
type sharedQuery struct {
	tenants []string
	done    chan struct{}

	// These are set when done is closed.
	answered bool
	rows     []*storage.Row
}

// NewWatermarkReader returns a reader for an account's ledger.
func NewWatermarkReader(account *storage.Account) *WatermarkReader {
	return &WatermarkReader{table: Open(account)}
}

// Read returns a collection's watermark, as it was at some moment during the call.
func (r *WatermarkReader) Read(ctx context.Context, tenant, itemType string) (int64, error) {
	key := WatermarkKey(itemType)
	query := r.join(ctx, tenant)
	defer r.leave()
	if query != nil {
		select {
		case <-query.done:
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		}
		if query.answered {
			return WatermarkOf(query.find(tenant, key)), nil
		}
	}
	row, err := r.table.Partition(tenant).Find(ctx, key)
	return WatermarkOf(row), err
}

// join counts a read, and returns the query that it is to share, or nil.
func (r *WatermarkReader) join(ctx context.Context, tenant string) *sharedQuery {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reading++
	// Outside ASCII, Go and the service may disagree on which names lie in a range.
	sortable := !strings.ContainsFunc(tenant, func(c rune) bool { return c > unicode.MaxASCII })
	if r.reading <= crowd || !sortable || time.Now().Before(r.restUntil) {
		return nil
	}
	if r.gathering == nil {
		r.gathering = &sharedQuery{done: make(chan struct{})}
		go r.run(context.WithoutCancel(ctx), r.gathering, r.latest)
		r.latest = r.gathering
	}
	r.gathering.tenants = append(r.gathering.tenants, tenant)
	return r.gathering
}

func (r *WatermarkReader) leave() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reading--
}

// run makes a query. It gathers reads for as long as the previous one takes.
func (r *WatermarkReader) run(ctx context.Context, query, previous *sharedQuery) {
	defer close(query.done)
	if previous != nil {
		<-previous.done
	}
	r.mu.Lock()
	r.gathering = nil
	resting := time.Now().Before(r.restUntil)
	r.mu.Unlock()
	if resting {
		return
	}

	ctx, cancel := context.WithTimeout(callopt.Once(ctx), queryTimeout)
	defer cancel()
	from := storage.Where("PartitionKey", storage.AtLeast, slices.Min(query.tenants))
	to := storage.Where("PartitionKey", storage.AtMost, slices.Max(query.tenants))
	// A filter on the RowKey would hide how many rows the service has to scan.
	rows, next, err := r.table.Page(ctx, storage.Query{
		Filter:   from.And(to),
		Select:   []string{watermarkProp},
		PageSize: rowsPerRead * max(len(query.tenants), crowd),
	}, storage.Cursor{})
	query.rows = rows
	query.answered = err == nil && next.Done()
	if !query.answered {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.restUntil = time.Now().Add(restAfterMiss)
	}
}

func (q *sharedQuery) find(tenant, key string) *storage.Row {
	for _, row := range q.rows {
		if row.Partition == tenant && row.Key == key {
			return row
		}
	}
	return nil
}
