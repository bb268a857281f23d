package storage_test

import (
	"bytes"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/data/aztables"
	"github.com/go-json-experiment/json"

	"github.com/stokerhq/stoker/internal/column"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/expect"
	"github.com/stokerhq/stoker/test/proxy"
)

func TestARowChangesOnlyUnderItsETag(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	p := f.partition
	etags := expect.Must(p.Commit(ctx, storage.Insert("a", storage.Props{"old": storage.Bool(true)})))(t)
	first := expect.Must(p.Get(ctx, "a"))(t)
	expect.Equal(t, "ETags", etags, []string{first.ETag})
	if first.Timestamp.IsZero() {
		t.Error("the row has no Timestamp")
	}
	expect.ErrorIs(t, errorOf(p.Commit(ctx, storage.Insert("a", count(9)))), storage.ErrConflict)

	expect.Must(p.Commit(ctx, storage.Put("a", first, count(1))))(t)
	expect.ErrorIs(t, errorOf(p.Commit(ctx, storage.Put("a", first, count(9)))), storage.ErrConflict)
	expect.ErrorIs(t, errorOf(p.Commit(ctx, storage.Delete(first))), storage.ErrConflict)
	expect.ErrorIs(t, errorOf(p.Commit(ctx, storage.Put("a", &storage.Row{Key: "a"}, count(9)))), storage.ErrConflict)
	second := expect.Must(p.Get(ctx, "a"))(t)
	expect.Equal(t, "properties", second.Props, count(1))

	expect.Must(p.Commit(ctx, storage.Delete(second)))(t)
	expect.ErrorIs(t, errorOf(p.Get(ctx, "a")), storage.ErrNotFound)
	expect.ErrorIs(t, errorOf(p.Commit(ctx, storage.Put("a", second, count(9)))), storage.ErrNotFound)
	expect.Equal(t, "row found", expect.Must(p.Find(ctx, "a"))(t), nil)

	expect.Must(p.Commit(ctx, storage.Upsert("a", count(2))))(t)
	expect.Must(p.Commit(ctx, storage.Upsert("a", count(3))))(t)
	expect.Equal(t, "rows", f.counts(t), map[string]int64{"a": 3})
}

func TestAwkwardKeysWorkInEveryCall(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	for _, key := range []string{
		"chef's-table", "o'b", "o''b", "50%25", "50%", "café", "a b+c", "a&b=c", `say "hi"`, "😀", "a,b", "(a)", "..",
		"x' or RowKey ne '", "{a}", "$batch", " a ", strings.Repeat("k", storage.MaxKeyLength), strings.Repeat("語", storage.MaxKeyLength),
	} {
		t.Run(string([]rune(key + "________")[:8]), func(t *testing.T) {
			expect.NoError(t, storage.CheckKey(key))
			p := f.table.Partition(key)
			stored := func(want int64) *storage.Row {
				t.Helper()
				q := storage.Query{Partition: key, Filter: storage.Where("RowKey", storage.Equal, key)}
				rows := collect(t, f.table.Scan(ctx, q))
				if len(rows) != 1 || rows[0].Partition != key || rows[0].Key != key || rows[0].Props.Int("n") != want {
					t.Fatalf("the query returned %+v, want the one row with n = %d", rows, want)
				}
				expect.Equal(t, "row read by key", expect.Must(p.Get(ctx, key))(t), rows[0])
				return rows[0]
			}
			// With company, a write travels in a transaction.
			for _, company := range [][]storage.Write{nil, {storage.Upsert("other", nil)}} {
				commit := func(w storage.Write) {
					t.Helper()
					expect.Must(p.Commit(ctx, append([]storage.Write{w}, company...)...))(t)
				}
				commit(storage.Insert(key, count(1)))
				commit(storage.Put(key, stored(1), count(2)))
				stored(2)
				commit(storage.Upsert(key, count(3)))
				commit(storage.Delete(stored(3)))
				expect.ErrorIs(t, errorOf(p.Get(ctx, key)), storage.ErrNotFound)
			}
		})
	}
}

func TestValuesComeBackAsTheyWereWritten(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	props := storage.Props{
		"int32":      storage.Int(math.MinInt32),
		"pastInt32":  storage.Int(math.MaxInt32 + 1),
		"lastExact":  storage.Int(1 << 53),
		"int64":      storage.Int(1<<53 + 1),
		"maxInt64":   storage.Int(math.MaxInt64),
		"fraction":   expect.Must(storage.Number("0.1"))(t),
		"huge":       expect.Must(storage.Number("1e300"))(t),
		"yes":        storage.Bool(true),
		"empty":      storage.String(""),
		"digits":     storage.String("123"),
		"date":       storage.String("2027-01-01T10:00:00Z"),
		"fødselsdag": storage.String("o'b \"😀\" \\ \u2028 \x00 $& {}"),
		"framing":    storage.String("\r\n--changeset_x\r\nHTTP/1.1 500 No\r\n\r\nDELETE If-Match: *"),
		"longest":    storage.String(strings.Repeat("é", column.MaxTextLength)),
		"bytes":      storage.Binary([]byte{0, 255, 7}),
		"guid":       {Type: storage.TypeGUID, JSON: `"c9da6455-213d-42c9-9a79-3e9149a57833"`},
		"when":       {Type: storage.TypeDateTime, JSON: `"2027-01-01T10:00:00.1234567Z"`},
	}
	expect.Must(f.partition.Commit(ctx, storage.Insert("alone", props)))(t)
	expect.Must(f.partition.Commit(ctx, storage.Insert("inserted", props), storage.Upsert("replaced", props)))(t)
	rows := collect(t, f.table.Scan(ctx, storage.Query{}))
	expect.Equal(t, "keys", keysOf(rows), []string{"alone", "inserted", "replaced"})
	for _, row := range rows {
		expect.Equal(t, row.Key+" in a query", row.Props, props)
		expect.Equal(t, row.Key+" by key", expect.Must(f.partition.Get(ctx, row.Key))(t).Props, props)
	}
}

func TestAzuresOwnClientReadsWhatWasWritten(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	props := storage.Props{"big": storage.Int(1<<53 + 1), "name": storage.String("o'b")}
	expect.Must(f.partition.Commit(ctx, storage.Upsert("o''b", props), storage.Upsert("50%25", props)))(t)

	client := expect.Must(aztables.NewServiceClientFromConnectionString(f.Direct, nil))(t).NewClient(tableName)
	page := expect.Must(client.NewListEntitiesPager(nil).NextPage(ctx))(t)
	var got [][4]any
	for _, entity := range page.Entities {
		var fields map[string]any
		expect.NoError(t, json.Unmarshal(entity, &fields))
		got = append(got, [4]any{fields["RowKey"], fields["name"], fields["big"], fields["big@odata.type"]})
	}
	expect.Equal(t, "rows", got, [][4]any{{"50%25", "o'b", "9007199254740993", "Edm.Int64"}, {"o''b", "o'b", "9007199254740993", "Edm.Int64"}})
}

func TestLongTextAndBytesSpanProperties(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	text := strings.Repeat("a", column.MaxTextLength-1) + strings.Repeat("😀", column.MaxTextLength)
	data := bytes.Repeat([]byte{0, 1, 255}, 50_000)
	at := time.Date(2027, 1, 1, 10, 0, 0, 123456789, time.FixedZone("", 3600))
	props := storage.Props{}
	column.SetLong(props, "text", text)
	column.SetBytes(props, "data", data)
	props.SetTime("at", at)
	expect.NoError(t, column.CheckRow(props, 0, 0))
	expect.Must(f.partition.Commit(ctx, storage.Insert("a", props)))(t)

	got := expect.Must(f.partition.Get(ctx, "a"))(t).Props
	if column.Long(got, "text") != text || !bytes.Equal(column.Bytes(got, "data"), data) {
		t.Error("the text or the bytes changed")
	}
	expect.Equal(t, "time", got.Time("at"), at)
}

func TestAWriteWhoseReplyIsLostIsAConflict(t *testing.T) {
	f := setUp(t)
	f.once(proxy.InsertEntity, loseReply)
	expect.ErrorIs(t, errorOf(f.partition.Commit(t.Context(), storage.Insert("a", count(1)))), storage.ErrConflict)
	expect.Equal(t, "rows", f.counts(t), map[string]int64{"a": 1})
}

func TestARowWithAnEmptyKeyCanBeReadAndChanged(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	for _, at := range [][2]string{{"p", ""}, {"", "a"}} {
		p, key := f.table.Partition(at[0]), at[1]
		expect.Must(p.Commit(ctx, storage.Insert(key, count(1))))(t)
		expect.Must(p.Commit(ctx, storage.Put(key, expect.Must(p.Get(ctx, key))(t), count(2))))(t)
		row := expect.Must(p.Get(ctx, key))(t)
		expect.Equal(t, "properties", row.Props, count(2))
		expect.Must(p.Commit(ctx, storage.Delete(row)))(t)
		expect.ErrorIs(t, errorOf(p.Get(ctx, key)), storage.ErrNotFound)
	}
}

func TestATableErrorHasTheServicesCodeWhetherItIsJSONOrXML(t *testing.T) {
	for _, code := range []string{"AuthenticationFailed", "AuthorizationPermissionMismatch"} {
		t.Run(code, func(t *testing.T) {
			f, ctx := setUp(t), t.Context()
			f.Proxy.Intercept(failWith(http.StatusForbidden, code))
			wantText(t, errorOf(f.partition.Get(ctx, "a")), code)
			wantText(t, errorOf(f.table.First(ctx, storage.Query{})), code)
			wantText(t, errorOf(f.partition.Commit(ctx, inserts("a")...)), code)
			wantText(t, errorOf(f.partition.Commit(ctx, inserts("a", "b")...)), code)
		})
	}
}
