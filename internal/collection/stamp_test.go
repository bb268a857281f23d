package collection

import (
	"fmt"
	"maps"
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/stokerhq/stoker/internal/column"
	"github.com/stokerhq/stoker/internal/handlertest"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/rig"
	"github.com/stokerhq/stoker/worker"
)

func TestMain(m *testing.M) { rig.Main(m) }

func anyField() *rapid.Generator[any] {
	return rapid.OneOf(
		rapid.String().AsAny(), rapid.Bool().AsAny(), rapid.Int32().AsAny(), rapid.Int64().AsAny(), rapid.Float64().AsAny(),
		rapid.SliceOf(rapid.String()).AsAny(),
		rapid.SampledFrom([]any{
			"", "7", "true", "NaN", "Infinity", "[1]", "2027-01-01T10:00:00.000Z", "0199aaaa-0000-7000-8000-000000000000", "\u2028\x00\r\n",
			math.Copysign(0, -1), 1e21, 5e-324, math.MaxFloat64, 1 << 31, 1 << 53, 1<<53 + 1, uint64(math.MaxUint64),
		}),
	)
}

func TestOurOwnRowIsNeverTakenForTheApplications(t *testing.T) {
	h := handlertest.New(t, func(w *worker.Worker) error { w.Need(storage.Tables(Table)); return nil })
	partition, rows := h.Storage.Table(Table).Partition("north:Page"), 0
	handlertest.Property(t, func(t *rapid.T) {
		columns, err := column.Convert(jobs.Fields(rapid.MapOf(rapid.StringMatching(`[a-zø][a-zA-Z0-9_]{0,3}`), anyField()).Draw(t, "fields")), false)
		if err != nil {
			t.Fatal(err)
		}
		var writes []storage.Write
		for range rapid.IntRange(1, 2).Draw(t, "rows") { // a transaction travels in another form
			rows++
			id := fmt.Sprint("chef's é ", rows)
			writes = append(writes, storage.Insert(id, Stamp{}.Seal("north:Page", id, columns.Props)))
		}
		if _, err := partition.Commit(t.Context(), writes...); err != nil {
			t.Fatal(err)
		}
		if row, err := partition.Get(t.Context(), writes[0].Key); err != nil || StampOf(row).Foreign {
			t.Fatalf("sent %+v, and read %+v, %v", writes[0].Props, row, err)
		}
	})
}

func TestAnyEditByTheApplicationShows(t *testing.T) {
	sealed := Stamp{Rank: Rank{Version: jobs.Version{Nanos: 1, ID: "job"}}, Run: "run"}.Seal("north:Page", "home", storage.Props{"n": storage.Int(1)})
	for name, edit := range map[string]func(*storage.Row){
		"a value":        func(r *storage.Row) { r.Props["n"] = storage.Int(2) },
		"a type":         func(r *storage.Row) { r.Props["n"] = storage.String("1") },
		"a new field":    func(r *storage.Row) { r.Props["m"] = storage.String("") },
		"a lost field":   func(r *storage.Row) { delete(r.Props, "n") },
		"a copy":         func(r *storage.Row) { r.Key = "about" },
		"a lost stamp":   func(r *storage.Row) { delete(r.Props, wire.Bookkeeping) },
		"a broken stamp": func(r *storage.Row) { r.Props[wire.Bookkeeping] = storage.Int(1) },
	} {
		row := &storage.Row{Partition: "north:Page", Key: "home", Timestamp: time.Unix(5, 0), Props: maps.Clone(sealed)}
		edit(row)
		if s := StampOf(row); !s.Foreign || !s.HasMedia || s.Run != "" || s.Version != jobs.At(row.Timestamp) {
			t.Errorf("%s gives %+v", name, s)
		}
	}
}
