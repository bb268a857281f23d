package column

import (
	"maps"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/storage"
)

// Any fields that a job may have make a row that a table takes, and read back the same.
// Each "~" in the JSON stands for a run of letters, so that values cross the splits between properties.
func FuzzOverflowRoundTrip(f *testing.F) {
	f.Add(`{"body":"~😀~😀","seo.title":"a\n\ud83d","":1e3,"RowKey":[{"a":"~"}],"title":"x"}`, uint16(MaxTextLength-40))
	f.Add(`{"_stoker_overflow_1":true,"da-DK":"\uFFFD\u0000","9":9007199254740993,"a\nb":"{}"}`, uint16(0))
	f.Fuzz(func(t *testing.T, text string, run uint16) {
		if strings.Count(text, "~") > 8 {
			return
		}
		var raw map[string]jsontext.Value
		if json.Unmarshal([]byte(strings.ReplaceAll(strings.ToValidUTF8(text, "?"), "~", strings.Repeat("x", int(run)))), &raw, wire.Lenient()) != nil {
			return
		}
		given := map[string]any{}
		for name, value := range raw {
			given[name] = value
		}
		fields, err := Convert(given, true)
		if err != nil {
			return
		}
		row := Pack(fields.Props, nil)
		if err := CheckRow(row, 0, 0); err != nil {
			t.Fatal(err)
		}
		sameValue := func(a, b storage.Value) bool { return a.Type == b.Type && a.Text() == b.Text() }
		if got := Unpack(row); !maps.EqualFunc(got, fields.Props, sameValue) {
			t.Fatalf("%.80v reads back as %.80v", fields.Props, got)
		}
	})
}

// An application can change the overflow like any other property. Whatever it then
// holds is either left as it is, or read as values that can be written into a request.
func FuzzOverflowAsStored(f *testing.F) {
	f.Add(`[{"name":"da-DK","length":3},{"name":"seo.rank","type":"Edm.Int32","length":2}]` + "\nHej42")
	f.Add(`[{"name":"a","length":1},{"name":"b","length":-1}]` + "\n😀")
	f.Add(`[{"name":"a","type":"Edm.Int32","length":17}]` + "\n" + `1,"RowKey":"home"`)
	f.Add(`[{"name":"a","length":1},{"name":"a","length":1}]` + "\nxy")
	f.Fuzz(func(t *testing.T, text string) {
		row := storage.Props{}
		SetLong(row, Overflow, text)
		fields := Unpack(row)
		if maps.Equal(fields, row) {
			return
		}
		firstLine, values, _ := strings.Cut(Long(row, Overflow), "\n")
		for name, v := range fields {
			literal := jsontext.Value(v.JSON)
			if !literal.IsValid(wire.Lenient()) || literal.Kind() == '{' || literal.Kind() == '[' {
				t.Fatalf("field %q is %q, which is no JSON literal", name, v.JSON)
			}
		}
		var directory []jsontext.Value
		if err := json.Unmarshal([]byte(firstLine), &directory); err != nil || len(directory) != len(fields) {
			t.Fatalf("the values %q of %s are read as %v", values, firstLine, fields)
		}
	})
}
