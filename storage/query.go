package storage

import (
	"bytes"
	"cmp"
	"context"
	"iter"
	"net/http"
	"strconv"
	"strings"
)

// Query selects rows, which come in order of their keys.
type Query struct {
	// Partition, if set, keeps the query to one partition, and to its pace.
	Partition string
	Filter    Filter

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

// maxPageBytes bounds a page's memory: a thousand rows could be a gigabyte.
const maxPageBytes = 8 << 20

// Page reads one page. It may be short, or empty, and yet not the last.
func (t *Table) Page(ctx context.Context, q Query, from Cursor) (rows []*Row, next Cursor, err error) {
	op := operation{name: "table.query", rows: q.PageSize}
	if q.Partition != "" {
		q.Filter = Where("PartitionKey", Equal, q.Partition).And(q.Filter)
		op.pace = &t.Partition(q.Partition).pace
	}
	for fits := from.Fits; ; {
		if fits > 0 {
			q.PageSize = min(cmp.Or(q.PageSize, maxPage), fits)
		}
		call := tableCall{method: http.MethodGet, path: t.Name + "()", query: q.encode(from)}
		if q.PageSize != 1 {
			call.limit = maxPageBytes
		}
		cut := false
		err = t.call(ctx, op, func(ctx context.Context) error {
			header, body, err := t.send(ctx, call)
			if err != nil {
				return err
			}
			if cut = call.limit > 0 && len(body) == maxPageBytes; cut {
				fits = max(min(bytes.Count(body, []byte(`"RowKey":`)), cmp.Or(q.PageSize, maxPage))/2, 1)
				return nil
			}
			next = Cursor{Partition: header.Get("x-ms-continuation-NextPartitionKey"), Row: header.Get("x-ms-continuation-NextRowKey")}
			if !next.Done() {
				next.Fits = fits
			}
			rows, err = parsePage(body)
			return err
		})
		if !cut || err != nil {
			return rows, next, err
		}
	}
}

func (q Query) encode(from Cursor) string {
	var params []string
	add := func(name, value string) {
		if value != "" {
			params = append(params, name+"="+escape(value))
		}
	}
	add("$filter", q.Filter.odata)
	if q.Select != nil {
		add("$select", strings.Join(append([]string{"PartitionKey", "RowKey", "Timestamp"}, q.Select...), ","))
	}
	if q.PageSize > 0 {
		add("$top", strconv.Itoa(min(q.PageSize, maxPage)))
	}
	add("NextPartitionKey", from.Partition)
	add("NextRowKey", from.Row)
	return strings.Join(params, "&")
}

const maxPage = 1000

// Scan yields every row of a query, holding one page at a time. An error is
// the last thing it yields.
func (t *Table) Scan(ctx context.Context, q Query) iter.Seq2[*Row, error] {
	return paged(func(from Cursor) ([]*Row, Cursor, error) { return t.Page(ctx, q, from) })
}

// paged walks pages from the zero cursor until it comes back.
func paged[T any, C comparable](page func(from C) ([]T, C, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var cursor, end C
		for {
			items, next, err := page(cursor)
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			if cursor = next; cursor == end {
				return
			}
		}
	}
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
	return paged(func(after string) ([]string, string, error) {
		filter := Prefix("PartitionKey", prefix).And(Where("PartitionKey", Above, after))
		row, err := t.First(ctx, Query{Filter: filter, Select: []string{}})
		if row == nil {
			return nil, "", err
		}
		return []string{row.Partition}, row.Partition, nil
	})
}
