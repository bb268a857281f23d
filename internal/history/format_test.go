package history

import (
	"maps"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stokerhq/stoker/internal/column"
	"github.com/stokerhq/stoker/storage"
)

// Any text is either refused as a version's data, or is kept in rows that a table takes
// and reads back the same. The padding moves it across the splits between properties and rows.
func FuzzVersion(f *testing.F) {
	const text = `{"z":{"type":"Edm.String","value":"😀æ\ud83d\"\u0041"},"n":{"type":"Edm.Double","value":1.50}}`
	f.Add(text, uint32(0))
	f.Add(text, uint32(column.MaxTextLength-120))
	f.Add(text, uint32(maxPartBytes-120))
	f.Fuzz(func(t *testing.T, text string, padding uint32) {
		props, err := decodeProps(text)
		if err != nil || !utf8.ValidString(text) { // The service sends only UTF-8.
			return
		}
		props[""] = storage.String(strings.Repeat("x", int(padding%(2*maxPartBytes))))
		canonical, err := encodeProps(props)
		if err != nil {
			return // A property has no value.
		}
		props, err = decodeProps(canonical)
		if err != nil {
			t.Fatal(err)
		}

		var stored strings.Builder
		for _, part := range split(canonical) {
			row := storage.Props{}
			column.SetLong(row, "data", part)
			if err := column.CheckRow(row, len(summaryProps), 0); err != nil {
				t.Fatal(err)
			}
			stored.WriteString(column.Long(row, "data"))
		}
		got, err := decodeProps(stored.String())
		if err != nil || !maps.Equal(got, props) {
			t.Fatalf("%.80v reads back as %.80v, %v", props, got, err)
		}
	})
}
