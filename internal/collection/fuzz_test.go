package collection

import (
	"testing"
	"time"

	"github.com/stokerhq/stoker/internal/column"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/storage"
)

// The application can write anything into _stoker. The row must then count as
// the application's, and the next write must leave a sound stamp with the same order.
func FuzzStamp(f *testing.F) {
	fields := storage.Props{"title": storage.String("Sun"), "year": storage.Int(1911)}
	other := Stamp{Rank: Rank{Kind: "save", Actor: "ada"}, Patches: []Patch{{Fields: []string{Tag("year")}}}, Saved: &Rank{Sub: 1}, Matched: []string{"m"}}
	other.ID = "job"
	other.Nanos = 7
	f.Add(other.Seal("north:Page", "other", fields)[wire.Bookkeeping].Text())
	f.Add(`{"fh":"short","patches":[{"f":null},{}],"writer":{},"forgotten":{"sub":-1}}`)
	f.Add(`null`)
	f.Fuzz(func(t *testing.T, text string) {
		row := &storage.Row{Partition: "north:Page", Key: "home", Timestamp: time.Unix(1_800_000_000, 0)}
		row.Props = storage.Props{"title": fields["title"], "year": fields["year"], wire.Bookkeeping: storage.String(text)}
		stamp := StampOf(row)
		if !stamp.Foreign {
			t.Fatal("the row counts as Stoker's own")
		}

		row.Props = stamp.Seal(row.Partition, row.Key, fields)
		if err := column.CheckRow(row.Props, 0, 0); err != nil && len(text) < column.MaxTextLength/8 {
			t.Fatal(err)
		}
		sealed := StampOf(row)
		if sealed.Foreign || sealed.Latest() != stamp.Latest() || sealed.LastSave() != stamp.LastSave() {
			t.Fatalf("%+v is sealed as %+v", stamp, sealed)
		}
	})
}
