package storage

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"iter"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/data/aztables"

	"github.com/stokerhq/stoker/internal/paging"
	"github.com/stokerhq/stoker/internal/ptr"
)

// Query selects rows, which come in order of their keys.
type Query struct {
	// Partition, if set, keeps the query to one partition, and to its pace.
	Partition string
	Filter    Filter

	// Since, unless it is zero, admits only the rows whose Timestamp is at or after
	// it. The service still scans the others.
	Since time.Time

	// Select, unless nil, names the only properties to return.
	Select []string

	// PageSize is at most 1,000, which is also the default.
	PageSize int
}

// Cursor is where a query goes on. The zero Cursor is both its start and its
// end. It may be stored, and used by another process.
type Cursor struct {
	Partition string `json:"partition,omitempty"`
	Row       string `json:"row,omitempty"`

	// Fits is the size of a page, once one has proved too large to hold.
	Fits int `json:"fits,omitzero"`
}

// Done reports whether the query that returned c has no further page.
func (c Cursor) Done() bool { return c == Cursor{} }

const (
	maxPage = 1000

	// maxPageBytes bounds a page's memory: a thousand rows could be a gigabyte.
	maxPageBytes = 8 << 20
)

// Page reads one page. It may be short, or empty, and yet not the last.
func (t *Table) Page(ctx context.Context, q Query, from Cursor) (rows []*Row, next Cursor, err error) {
	op := operation{name: "table.query", rows: q.PageSize}
	if q.Partition != "" {
		q.Filter = Where("PartitionKey", Equal, q.Partition).And(q.Filter)
		op.pace = &t.Partition(q.Partition).pace
	}
	if !q.Since.IsZero() {
		q.Filter = q.Filter.And(Filter{"Timestamp ge datetime'" + q.Since.UTC().Format("2006-01-02T15:04:05.0000000Z") + "'"})
	}
	for {
		page, err := fetch(ctx, t.resource, op, func(ctx context.Context) (page, error) {
			return t.readPage(ctx, q.options(from))
		})
		if err != nil {
			return nil, Cursor{}, err
		}
		if page.fits > 0 {
			from.Fits = page.fits
			continue
		}
		if !page.next.Done() {
			page.next.Fits = from.Fits
		}
		return page.rows, page.next, nil
	}
}

type page struct {
	rows []*Row
	next Cursor

	// fits is set instead if the page is over maxPageBytes. It is the number of
	// rows to ask for next time.
	fits int
}

func (t *Table) readPage(ctx context.Context, options *aztables.ListEntitiesOptions) (page, error) {
	var p page
	asked := cmp.Or(int(ptr.Value(options.Top)), maxPage)
	raw := rawBody{read: func(reply io.Reader) error {
		body, err := readRows(ctx, io.LimitReader(reply, maxPageBytes))
		if err != nil {
			return err
		}
		if len(body) == maxPageBytes && asked > 1 {
			received := min(bytes.Count(body, []byte(`"RowKey":`)), asked)
			p.fits = max(received/2, 1)
			return nil
		}
		p.rows, err = parsePage(body)
		return err
	}}
	resp, err := t.client.NewListEntitiesPager(options).NextPage(raw.attach(ctx))
	p.next = Cursor{Partition: ptr.Value(resp.NextPartitionKey), Row: ptr.Value(resp.NextRowKey)}
	return p, err
}

func (q Query) options(from Cursor) *aztables.ListEntitiesOptions {
	options := &aztables.ListEntitiesOptions{
		Filter:           ptr.Optional(q.Filter.odata),
		NextPartitionKey: ptr.Optional(from.Partition),
		NextRowKey:       ptr.Optional(from.Row),
	}
	if q.Select != nil {
		options.Select = new(strings.Join(append([]string{"PartitionKey", "RowKey", "Timestamp"}, q.Select...), ","))
	}
	size := q.PageSize
	if from.Fits > 0 && (size <= 0 || from.Fits < size) {
		size = from.Fits
	}
	if size > 0 {
		options.Top = new(int32(min(size, maxPage))) //nolint:gosec // at most 1,000
	}
	return options
}

// Scan yields every row of a query, holding one page at a time. An error is
// the last thing it yields.
func (t *Table) Scan(ctx context.Context, q Query) iter.Seq2[*Row, error] {
	return paging.All(func(from Cursor) ([]*Row, Cursor, error) { return t.Page(ctx, q, from) })
}

// First returns the first row of a query, or nil.
func (t *Table) First(ctx context.Context, q Query) (*Row, error) {
	q.PageSize = 1
	for row, err := range t.Scan(ctx, q) {
		return row, err
	}
	return nil, nil
}

// Partitions yields the PartitionKeys that start with prefix, reading one row of each.
func (t *Table) Partitions(ctx context.Context, prefix string) iter.Seq2[string, error] {
	return paging.All(func(after string) ([]string, string, error) {
		filter := Prefix("PartitionKey", prefix).And(Where("PartitionKey", Above, after))
		row, err := t.First(ctx, Query{Filter: filter, Select: []string{}})
		if row == nil {
			return nil, "", err
		}
		return []string{row.Partition}, row.Partition, nil
	})
}
