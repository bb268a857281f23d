package migrate

import (
	"bytes"
	"compress/gzip"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/stokerhq/stoker/internal/migration"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/test/expect"
)

// fillJournal makes every list and map of a journal's blob name each of some
// items. What stands alone is about the first, and so is any text that it does not know.
func fillJournal(v reflect.Value, ids ...string) {
	id := ids[0]
	switch p := v.Addr().Interface().(type) {
	case *change:
		*p = change{Type: "Page", ID: id}
		return
	case *itemKey:
		*p = itemKey{Type: "Page", ID: id}
		return
	case *Event:
		*p = Event{Item: jobs.Item{Type: "Page", ID: id}, Console: []string{id}}
		return
	case *attempt:
		fillFields(v, ids)
		p.Console = []string{id}
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(id)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fillJournal(v.Elem(), ids...)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), len(ids), len(ids)))
		for i := range ids {
			fillJournal(v.Index(i), slices.Concat(ids[i:], ids[:i])...)
		}
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for _, id := range ids {
			v.SetMapIndex(reflect.ValueOf(id), reflect.Zero(v.Type().Elem()))
		}
	case reflect.Struct:
		fillFields(v, ids)
	}
}

func fillFields(v reflect.Value, ids []string) {
	for i := range v.NumField() {
		if v.Field(i).CanSet() {
			fillJournal(v.Field(i), ids...)
		}
	}
}

// A field that is added to the journal fails this test until erasure knows it.
func TestErasureTakesAnItemOutOfEveryFieldOfAJournal(t *testing.T) {
	blobOf := func(ids ...string) (blob journalBlob) {
		fillJournal(reflect.ValueOf(&blob).Elem(), ids...)
		blob.Writer = "a worker"
		blob.Next.Phase = finished
		return blob
	}
	var stored bytes.Buffer
	compressor := gzip.NewWriter(&stored)
	expect.NoError(t, errors.Join(json.MarshalWrite(compressor, blobOf("erased", "kept")), compressor.Close()))

	editor := migration.JournalEditor{Item: jobs.Item{Type: "Page", ID: "erased"}, RunType: "Page", Ended: true}
	edited := expect.Must(editor.Edit(stored.Bytes()))(t)
	var got journalBlob
	expect.NoError(t, json.UnmarshalRead(expect.Must(gzip.NewReader(bytes.NewReader(edited)))(t), &got))

	want := blobOf("kept")
	want.Next.After = nil
	text := func(blob journalBlob) string {
		return string(expect.Must(json.Marshal(blob, json.Deterministic(true)))(t))
	}
	expect.Equal(t, "the blob", text(got), text(want))
}
