package tenant_test

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stokerhq/stoker/internal/archive"
	"github.com/stokerhq/stoker/internal/tenant"
	"github.com/stokerhq/stoker/storage"
)

// sample is an archive as docs/backup.md describes it: each member's name and text, parted by form feeds.
var sample = strings.Join([]string{
	"manifest.json", `{"format":"stoker-tenant","version":1,"tenant":"north"}`,
	"tables/ContentItems/1.jsonl", `{"partitionKey":"north:Artwork","rowKey":"a","properties":{"n":{"type":"Edm.Int32","value":7}}}
{"partitionKey":"north:Artwork","rowKey":"b","properties":{}}`,
	"tables/Counters/2.jsonl", `{"partitionKey":"north","rowKey":"Artwork","properties":{"counter":{"type":"Edm.Int64","value":"2"}}}`,
	"tables/Tenants/3.jsonl", `{"partitionKey":"tenant","rowKey":"north","properties":{}}`,
	"tables/MediaIndex/4.jsonl", indexRow("north/i.png"),
	"blobs/5.json", `{"path":"north/a.png","size":3,"metadata":{"by":"ada"}}`,
	"media/north/a.png", "png",
	"summary.json", `{"rows":{"ContentItems":2,"Counters":1,"Tenants":1,"MediaIndex":1},"blobs":1,"bytes":3}`,
}, "\f")

func indexRow(path string) string {
	const row = `{"partitionKey":"north:Media","rowKey":%q,"properties":{"path":{"type":"Edm.String","value":%q}},"counts":{"own":0,"refs":1}}`
	return fmt.Sprintf(row, storage.Digest(path), path)
}

// properties returns n of them, each followed by a comma.
func properties(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, `"p%d":{"type":"Edm.Int32","value":1},`, i)
	}
	return text.String()
}

// pack makes a tar file with a correct checksum, so that what is wrong is in the members alone.
func pack(members string) []byte {
	var file bytes.Buffer
	w := tar.NewWriter(&file)
	add := func(name, text string) {
		if w.WriteHeader(&tar.Header{Name: name, Size: int64(len(text))}) == nil {
			_, _ = io.WriteString(w, text)
		}
		_ = w.Flush()
	}
	for parts := strings.Split(members, "\f"); len(parts) > 1; parts = parts[2:] {
		add(parts[0], parts[1])
	}
	add("sha256", fmt.Sprintf("%x\n", sha256.Sum256(file.Bytes())))
	_ = w.Close()
	return file.Bytes()
}

func open(t testing.TB, file []byte) (*archive.Reader, error) {
	counters := tenant.Counters{Partition: "{tenant}", Row: "{type}", Property: "counter"}
	return tenant.OpenArchive(t.Context(), bytes.NewReader(file), int64(len(file)), counters)
}

func TestAnArchiveThatIsCutOrDamagedAnywhereIsRefused(t *testing.T) {
	whole := pack(sample)
	if _, err := open(t, whole); err != nil {
		t.Fatal(err)
	}
	filler := len(whole) - 2048 + 155 // It follows the last header's own checksum, and means nothing in a tar file.
	for i := range whole {
		if _, err := open(t, whole[:i]); err == nil {
			t.Fatalf("the first %d of %d bytes passed", i, len(whole))
		}
		whole[i] ^= 0x41
		if _, err := open(t, whole); err == nil && i != filler {
			t.Fatalf("a change to byte %d of %d passed", i, len(whole))
		}
		whole[i] ^= 0x41
	}
}

func TestAnArchiveWithARightChecksumIsStillCheckedThroughout(t *testing.T) {
	for _, c := range []struct{ from, to, complaint string }{
		{`"version":1`, `"version":2`, "later release"},
		{`"tenant":"north"`, `"tenant":"north/x"`, "tenant"},
		{`north:Artwork","rowKey":"b"`, `north_gallery:Artwork","rowKey":"b"`, "not a row of the tenant"},
		{`"north","rowKey":"Artwork"`, `"south","rowKey":"Artwork"`, "not a row of the tenant"},
		{`"tenant","rowKey":"north"`, `"tenant","rowKey":"south"`, "not a row of the tenant"},
		{indexRow("north/i.png"), indexRow("south/i.png"), "tenant's folder"},
		{"north/a.png", "south/a.png", "tenant's folder"},
		{"north/a.png", "north/../south/a.png", `".."`},
		{"north/a.png", `north/..\\south`, `".."`},
		{"media/north/a.png", "media/../a.png", "should be the 3 bytes"},
		{"tables/Tenants", "tables/StokerLedger", "cannot hold rows"},
		{"tables/Tenants", "tables/Tenants/../..", "does not belong"},
		{`"rowKey":"b"`, `"rowKey":"a"`, "twice"},
		{`"rowKey":"b"`, `"rowKey":"a/b"`, "a key"},
		{`"rowKey":"b",`, ``, "needs partitionKey"},
		{`"n":`, `"PartitionKey":`, "no property can"},
		{`"n":`, `"_stoker":`, "leaves out"},
		{`"value":7`, `"value":{"a":1}`, "no value of the type"},
		{`"value":7`, `"value":` + strings.Repeat("[", 100_000), "depth"},
		{`"value":7`, `"value":` + strings.Repeat("7", 5<<20), "a line has over"},
		{`"rowKey":"a",`, `"rowKey":"a","literal":["n","n"],`, "twice"},
		{`"rowKey":"a",`, `"rowKey":"a","literal":["other"],`, "no such field"},
		{`"n":`, properties(1000) + `"n":`, "1001 properties"},
		{`"by":"ada"`, `"by":"a\r\nx-ms-tags: b"`, "control character"},
		{`"size":3`, `"size":3000000000000`, "should be the"},
		{`"ContentItems":2`, `"ContentItems":3`, "summary"},
	} {
		_, err := open(t, pack(strings.ReplaceAll(sample, c.from, c.to)))
		if err == nil || !strings.Contains(err.Error(), c.complaint) {
			t.Errorf("with %.60s: got %.300v, want %q", c.to, err, c.complaint)
		}
	}
}

func FuzzAnArchiveThatPassesReadsWholeAndHoldsOnlyItsTenant(f *testing.F) {
	f.Add(sample)
	f.Add(string(pack(sample)))
	f.Fuzz(func(t *testing.T, members string) {
		_, _ = open(t, []byte(members)) // Any bytes may fail, but must not panic.
		r, err := open(t, pack(members))
		if err != nil {
			return
		}
		read := 0
		for table := range r.Summary.Rows {
			for row, err := range r.Rows(table) {
				read++
				owner, _, _ := strings.Cut(row.Partition, ":")
				if err != nil || !r.HasRow(table, row.Partition, row.Key) || owner != r.Manifest.Tenant && row.Key != r.Manifest.Tenant {
					t.Fatalf("%s: %+v, %v", table, row, err)
				}
			}
		}
		for blob, err := range r.Blobs() {
			read++
			if err != nil || !strings.HasPrefix(blob.Path, r.Manifest.Tenant+"/") || strings.Contains(blob.Path+"/", "/../") || blob.Data.Size() != blob.Size {
				t.Fatalf("%+v, %v", blob, err)
			}
		}
		if read != r.Summary.Size() {
			t.Fatalf("read %d rows and blobs of %d", read, r.Summary.Size())
		}
	})
}
