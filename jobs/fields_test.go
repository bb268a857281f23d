package jobs_test

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/stokerhq/stoker/internal/column"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
)

func columnsOf(t *testing.T, fields string) column.Fields {
	t.Helper()
	columns, err := column.Convert(argsOf(t, saveOf(fields)).(jobs.Save).Fields, false)
	noError(t, err)
	return columns
}

// manyFields returns an object of n fields that each hold value.
func manyFields(n int, value string) string {
	members := make([]string, n)
	for i := range members {
		members[i] = fmt.Sprintf(`"f%03d":%s`, i, value)
	}
	return "{" + strings.Join(members, ",") + "}"
}

func quoted(n int, end string) string { return `"` + strings.Repeat("x", n) + end + `"` }

func TestAFieldIsStoredAsJavaScriptWillReadIt(t *testing.T) {
	for value, want := range map[string]storage.Value{
		`"007"`:               storage.String("007"),
		`""`:                  storage.String(""),
		`false`:               storage.Bool(false),
		`-2147483648`:         {Type: storage.TypeInt32, JSON: "-2147483648"},
		`2.0`:                 {Type: storage.TypeInt32, JSON: "2"},
		`2147483648`:          {Type: storage.TypeDouble, JSON: "2147483648"},
		`9007199254740992`:    {Type: storage.TypeDouble, JSON: "9007199254740992"},
		`9007199254740993`:    {Type: storage.TypeInt64, JSON: `"9007199254740993"`},
		`0.1`:                 {Type: storage.TypeDouble, JSON: "0.1"},
		`1e300`:               {Type: storage.TypeDouble, JSON: "1e+300"},
		`[ 1.50, "<a>" ]`:     storage.String(`[1.50,"<a>"]`),
		`{"z":1, "a":[null]}`: storage.String(`{"z":1,"a":[null]}`),
	} {
		same(t, value, columnsOf(t, `{"fødselsdag":`+value+`}`), column.Fields{Props: storage.Props{"fødselsdag": want}})
	}
}

func TestNullAndBookkeepingAreLeftOut(t *testing.T) {
	same(t, "columns", columnsOf(t, `{"a":null,"b-c":null,"_stoker":"forged"}`).Props, storage.Props{})
}

func TestAStringThatLooksLikeJSONIsNoted(t *testing.T) {
	for value, want := range map[string]bool{`"[1]"`: true, `"{}"`: true, `"\n [ ]"`: true, `"\u005b]"`: true, `"[draft]"`: false, `"12"`: false, `[1]`: false} {
		same(t, value, len(columnsOf(t, `{"a":`+value+`}`).Literal) == 1, want)
	}
}

func TestAFieldThatATableCannotHoldIsNamed(t *testing.T) {
	for _, c := range [][2]string{
		{`{"og:image":1}`, `field "og:image" is not a valid column name`},
		{`{"1st":1}`, `field "1st"`},
		{`{"":1}`, `field ""`},
		{`{"RowKey":"x"}`, `field "RowKey" is a name that the table keeps`},
		{`{"a":1,"a":2}`, `the field "a" twice`},
		{`{"n":1e999}`, `field "n" is a number too large`},
		{`{"body":` + quoted(32769, "") + `}`, `field "body" is 32769 characters long`},
		{`{"body":` + quoted(31999, "😀") + `}`, `field "body" is 32001 characters long`},
		{`{"list":[` + quoted(31997, "") + `]}`, `field "list" is 32001 characters long`},
		{manyFields(252, "1"), `field "f251" is the first too many`},
		{manyFields(17, quoted(32000, "")), `the largest is field "f000"`},
		{manyFields(20_000, "1"), "over 10000 fields"},
	} {
		errorSays(t, problemOf(t, saveOf(c[0])), c[1])
	}
}

func TestFieldsJustWithinTheLimitsAreTaken(t *testing.T) {
	for _, fields := range []string{`{}`, manyFields(251, "1"), manyFields(16, quoted(31998, "😀"))} {
		noError(t, problemOf(t, saveOf(fields)))
	}
}

func TestGoValuesBecomeTheColumnsThatTheirJSONWould(t *testing.T) {
	got, err := column.Convert(jobs.Fields{"n": int64(math.MaxInt64), "at": time.Unix(0, 0).UTC(), "tags": []string{"a"}, "none": nil}, false)
	noError(t, err)
	same(t, "columns", got, columnsOf(t, `{"n":9223372036854775807,"at":"1970-01-01T00:00:00Z","tags":["a"]}`))
	for _, value := range []any{math.NaN(), make(chan int), "\xff", jsontext.Value("")} {
		_, err := column.Convert(jobs.Fields{"bad": value}, false)
		errorSays(t, err, `field "bad" cannot be written as JSON`)
	}
}

func submissionOf(fields string) string {
	return stamped("form.submit", `{"tenant":"t","form":"contact","fields":`+fields+`}`)
}

func TestNoEnquiryIsLostToAFieldsName(t *testing.T) {
	got, err := column.FromSubmission(argsOf(t, submissionOf(`{"name":"Kim","e-mail":"k@example.com","RowKey":9007199254740993,"submittedAt":"soon",
		"extraFields":[1],"no-answer":null,"_stoker":1}`)).(jobs.Submit).Fields)
	noError(t, err)
	same(t, "columns", got, storage.Props{
		"name":        storage.String("Kim"),
		"extraFields": storage.String(`{"RowKey":9007199254740993,"e-mail":"k@example.com","extraFields":[1],"submittedAt":"soon"}`),
	})
}

func TestAFormWithTooManyFieldsKeepsThemAll(t *testing.T) {
	props, err := column.FromSubmission(argsOf(t, submissionOf(manyFields(300, "1"))).(jobs.Submit).Fields)
	noError(t, err)
	var extra map[string]int
	noError(t, json.Unmarshal([]byte(props[column.ExtraFields].Text()), &extra))
	same(t, "fields kept", len(props)-1+len(extra), 300)
	noError(t, column.CheckRow(props, 2, 0))
}

func TestAFormCannotShadowTheKeysThatJavaScriptReads(t *testing.T) {
	props, err := column.FromSubmission(jobs.Submit{Fields: jobs.Fields{"partitionKey": "south:contact", "rowKey": "other", "etag": "*", "timestamp": 1}}.Fields)
	noError(t, err)
	const want = `{"etag":"*","partitionKey":"south:contact","rowKey":"other","timestamp":1}`
	if len(props) != 1 || props[column.ExtraFields].Text() != want {
		t.Errorf("got %v", props)
	}
}

func TestExtraFieldsOverAColumnAreNamed(t *testing.T) {
	errorSays(t, problemOf(t, submissionOf(`{"your-story":`+quoted(32000, "")+`}`)), `gathers the fields ["your-story"]`)
}

// Fields that pass validation make columns that a table takes, and none goes missing or changes.
func FuzzFields(f *testing.F) {
	for _, seed := range []string{
		`{"a":1,"b":-0,"c":1e21,"d":9223372036854775808,"e":1e-400}`, `{"s":" [1]","t":"\ud83d","u":null}`,
		`{"e-mail":{"a":1,"a":"\ud83d"},"ø":[ true ],"_stoker":1,"submittedAt":0}`, `{"\ud83d":1}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var fields jobs.Fields
		if !utf8.ValidString(text) || json.Unmarshal([]byte(text), &fields, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) != nil {
			return
		}
		given := 0
		for name, value := range fields {
			if name != wire.Bookkeeping && value.(jsontext.Value).Kind() != 'n' {
				given++
			}
		}
		columns, refusal := column.Convert(fields, false)
		if refusal == nil {
			same(t, "columns", len(columns.Props), given)
			storable(t, columns.Props)
			unchanged(t, columns.Props, fields)
		}
		props, err := column.FromSubmission(jobs.Submit{Fields: fields}.Fields)
		if err != nil {
			if len(text) < 5000 && !strings.Contains(err.Error(), "number too large") {
				t.Fatalf("a small enquiry is lost: %v", err)
			}
			return
		}
		storable(t, props)
		var extra jobs.Fields
		if gathered, ok := props[column.ExtraFields]; ok {
			noError(t, json.Unmarshal([]byte(gathered.Text()), &extra, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)))
			delete(props, column.ExtraFields)
		}
		same(t, "form fields", len(props)+len(extra), given)
		unchanged(t, props, fields)
		for name, value := range extra {
			same(t, name, compact(t, value), compact(t, fields[name]))
		}
	})
}

func storable(t *testing.T, props storage.Props) {
	t.Helper()
	for name, v := range props {
		noError(t, column.Check(name, v))
		if !jsontext.Value(v.JSON).IsValid(jsontext.AllowInvalidUTF8(true)) {
			t.Fatalf("field %q is stored as %q", name, v.JSON)
		}
	}
}

// unchanged checks that JavaScript reads each column as the field that was sent.
func unchanged(t *testing.T, props storage.Props, fields jobs.Fields) {
	t.Helper()
	for name, v := range props {
		sent := fields[name].(jsontext.Value)
		same(t, name+" is text", v.Type == storage.TypeString, strings.ContainsRune(`"[{`, rune(sent.Kind())))
		switch sent.Kind() {
		case '"':
			var want string
			noError(t, json.Unmarshal(sent, &want, jsontext.AllowInvalidUTF8(true)))
			same(t, name, v.Text(), want)
		case '0':
			got, err := strconv.ParseFloat(v.Text(), 64)
			noError(t, err)
			want, err := strconv.ParseFloat(string(sent), 64)
			noError(t, err)
			same(t, name, got, want)
		default:
			same(t, name, v.Text(), compact(t, sent))
		}
	}
}

func compact(t *testing.T, field any) string {
	t.Helper()
	value := field.(jsontext.Value).Clone()
	noError(t, value.Compact())
	return string(value)
}

func TestEveryBadFieldIsNamed(t *testing.T) {
	err := problemOf(t, saveOf(`{"og:image":1,"good":1,"2nd":1,"huge":1e999}`))
	for _, name := range []string{`"og:image"`, `"2nd"`, `"huge"`} {
		errorSays(t, err, name)
	}
}
