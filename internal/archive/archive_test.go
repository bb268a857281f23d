package archive

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"unicode/utf8"
)

// Package tenant tests the reading of archives that are damaged or made by hand.

// A row and a blob that pass the checks are read back exactly as they were written.
func FuzzRoundTrip(f *testing.F) {
	f.Add(`{"partitionKey":"north:Page","rowKey":"café","properties":{"n":{"type":"Edm.Int64","value":"7"},`+
		`"s":{"type":"Edm.String","value":"\ud83d\n"}},"literal":["s"],"counts":{"own":1,"refs":-2}}`, "a/øen.png", "image/png", []byte("png"))
	f.Add(`{"partitionKey":"","rowKey":"","properties":{"d":{"type":"Edm.Double","value":"NaN"}}}`, "folder/", "", []byte{})
	f.Add(`{"partitionKey":"a","rowKey":"b","properties":{}}`, "a\x00b", "", []byte{})
	f.Fuzz(func(t *testing.T, text, name, contentType string, data []byte) {
		row, err := parseRow([]byte(text))
		blob := Blob{Path: "north/" + name, Size: int64(len(data)), ContentType: contentType}
		if err != nil || row.check() != nil || blob.Check("north") != nil || !utf8.ValidString(contentType) {
			return
		}
		if len(row.Literal) == 0 {
			row.Literal = nil
		}
		check := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		path := filepath.Join(t.TempDir(), "north.tar")
		w, err := Create(path, Manifest{Tenant: "north"})
		check(err)
		defer w.Discard()
		check(w.AddRow("Rows", row))
		check(w.AddBlob(blob, bytes.NewReader(data)))
		check(w.seal()) // A commit would wait for the disk.

		file, err := os.ReadFile(w.file.Name())
		check(err)
		r, err := Open(t.Context(), bytes.NewReader(file), int64(len(file)), func(string, string, Row) error { return nil })
		check(err)
		var read []any
		for got, err := range r.Rows("Rows") {
			check(err)
			read = append(read, got)
		}
		for got, err := range r.Blobs() {
			check(err)
			content, err := io.ReadAll(got.Data)
			check(err)
			got.Data = nil
			read = append(read, got, string(content))
		}
		if want := []any{row, blob, string(data)}; !reflect.DeepEqual(read, want) {
			t.Fatalf("read %+v, want %+v", read, want)
		}
	})
}
