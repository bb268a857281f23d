package terminal

import (
	"cmp"
	"fmt"
	"iter"
	"strings"
	"text/tabwriter"
)

// alignedRows is how many rows a table holds back to line up its columns.
const alignedRows = 1000

// Listing prints records, as a table or as one JSON object a line.
type Listing struct {
	out    *Output
	table  *tabwriter.Writer // nil for JSON
	header []string
	rows   int
}

// Listing starts a listing, which ends with [Listing.Flush]. A table with no
// rows prints nothing.
func (o *Output) Listing(asJSON bool, header ...string) *Listing {
	l := &Listing{out: o, header: header}
	if !asJSON {
		l.table = tabwriter.NewWriter(o.Stdout, 0, 0, 2, ' ', 0)
	}
	return l
}

// Add prints a record, or else its cells. Those pass through [Text], and an empty one shows as "-".
func (l *Listing) Add(record any, cells ...any) error {
	if l.rows++; l.table == nil {
		return l.out.JSON(record)
	}
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = cmp.Or(Text(fmt.Sprint(cell)), "-")
	}
	if l.rows == 1 && len(l.header) > 0 {
		fmt.Fprintln(l.table, strings.Join(l.header, "\t"))
	}
	fmt.Fprintln(l.table, strings.Join(texts, "\t"))
	if l.rows%alignedRows == 0 {
		return l.Flush()
	}
	return nil
}

// Len is how many records were added.
func (l *Listing) Len() int { return l.rows }

// Flush prints the rows that are held back.
func (l *Listing) Flush() error {
	if l.table == nil {
		return nil
	}
	return l.table.Flush()
}

// List adds all of a sequence and flushes. If the sequence is empty, it notes none.
func List[T any](l *Listing, records iter.Seq2[T, error], none string, cells func(T) []any) error {
	for record, err := range records {
		if err == nil {
			err = l.Add(record, cells(record)...)
		}
		if err != nil {
			return cmp.Or(err, l.Flush())
		}
	}
	if l.rows == 0 && l.table != nil {
		l.out.Notef("%s", none)
	}
	return l.Flush()
}
