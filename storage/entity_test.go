package storage

import (
	"bytes"
	"maps"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
)

// azurePage has the shapes that Azure sends and Azurite does not.
const azurePage = `{"odata.metadata":"m","value":[{"odata.etag":"W/\"1\"","PartitionKey":"p","RowKey":"o'b",
"Timestamp@odata.type":"Edm.DateTime","Timestamp":"2027-01-01T10:00:00.1234567Z",
"big@odata.type":"Edm.Int64","big":"9007199254740993","whole":2.0,"huge":1E+30,
"nan@odata.type":"Edm.Double","nan":"NaN","unselected":null,"half":"\ud800"}]}`

func TestAPageIsReadAsAzureSendsIt(t *testing.T) {
	rows, err := parsePage([]byte(azurePage))
	if err != nil {
		t.Fatal(err)
	}
	want := []*Row{{
		Partition: "p", Key: "o'b", ETag: `W/"1"`, Timestamp: time.Date(2027, 1, 1, 10, 0, 0, 123456700, time.UTC),
		Props: Props{
			"big": Int(1<<53 + 1), "whole": {TypeDouble, "2"}, "huge": {TypeDouble, "1e+30"},
			"nan": {TypeDouble, `"NaN"`}, "half": {TypeString, `"\ud800"`},
		},
	}}
	if diff := cmp.Diff(want, rows); diff != "" {
		t.Error(diff)
	}
}

func TestNoPartOfAPagePassesForAPage(t *testing.T) {
	for n := range len(azurePage) {
		if rows, err := parsePage([]byte(azurePage[:n])); err == nil {
			t.Errorf("the first %d bytes gave %d rows", n, len(rows))
		}
	}
}

func FuzzPage(f *testing.F) {
	for _, body := range []string{azurePage, "", "{}", `{"value":[]}`, `{"value":[1]}`, `{"value":[{"a":{},"a@odata.type":1,"b":1e999}]}`} {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		rows, _ := parsePage(body)
		for _, row := range rows {
			again, err := parseEntity(newDecoder(appendEntity(nil, row.Partition, row.Key, row.Props)))
			if err != nil || len(again.Props) != len(row.Props) {
				t.Errorf("%+v is written back as %+v, %v", row, again, err)
			}
		}
	})
}

func FuzzEntity(f *testing.F) {
	f.Add("o''b", "fødselsdag", "\"\r\n\u2028😀", "3000000000")
	f.Add("", "a", `\u2028`, "9007199254740993")
	f.Add("\u2029", "_", "\x00", "1e-7")
	f.Fuzz(func(t *testing.T, key, name, text, literal string) {
		number, err := Number(literal)
		if err != nil || CheckColumn(name) != nil || !utf8.ValidString(key) {
			return
		}
		props := Props{name: String(text), name + "_n": number}
		body := appendEntity(nil, key, key, props)
		if bytes.ContainsAny(body, "\r\n\u2028\u2029") {
			t.Errorf("%q is not one line", body)
		}
		ascii := string(asASCII(body))
		if strings.ContainsFunc(ascii, func(r rune) bool { return r >= utf8.RuneSelf }) {
			t.Errorf("%q is not ASCII", ascii)
		}
		for _, sent := range []string{string(body), ascii} {
			row, err := parseEntity(newDecoder([]byte(sent)))
			same := func(a, b Value) bool { return a.Type == b.Type && a.Text() == b.Text() }
			if err != nil || row.Partition != key || row.Key != key || !maps.EqualFunc(row.Props, props, same) {
				t.Errorf("%s is read as %+v, %v", sent, row, err)
			}
		}
	})
}
