package storage_test

import (
	"bytes"
	"math/rand/v2"
	"net/http"
	"testing"

	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/expect"
	"github.com/stokerhq/stoker/test/proxy"
)

func put(t *testing.T, c *blobstore.Container, name, text string) *blobstore.Blob {
	t.Helper()
	upload := blobstore.Upload{ContentType: "text/plain", Metadata: map[string]string{"origin": "test"}}
	expect.NoError(t, c.Write(t.Context(), name, []byte(text), upload))
	return expect.Must(c.Stat(t.Context(), name))(t)
}

func read(t *testing.T, c *blobstore.Container, name string) string {
	t.Helper()
	_, data, err := c.Read(t.Context(), name, 1<<30)
	expect.NoError(t, err)
	return string(data)
}

func TestAwkwardBlobNamesWorkInEveryCall(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	for _, name := range []string{"t/a/b.png", "chef's-table", "o''b", "50%25", "café/😀", "a b+c", "a#b?c=d&e"} {
		t.Run(name, func(t *testing.T) {
			b := put(t, f.files, name, name)
			expect.Equal(t, "blob", b, &blobstore.Blob{
				Name: name, ETag: b.ETag, ContentType: "text/plain", Size: int64(len(name)), Modified: b.Modified,
				Metadata: map[string]string{"origin": "test"},
			})
			expect.NoError(t, f.files.Copy(ctx, "copy/"+name, f.files, b, blobstore.IfAbsent()))
			expect.Equal(t, "copy", read(t, f.files, "copy/"+name), name)

			b.Metadata = nil
			expect.Equal(t, "listing", collect(t, f.files.List(ctx, blobstore.Listing{Prefix: name})), []*blobstore.Blob{b})
			expect.NoError(t, f.files.Delete(ctx, name, blobstore.If{Match: b.ETag}))
			expect.Equal(t, "blob found", expect.Must(f.files.Find(ctx, name))(t), nil)
		})
	}
}

func TestANameThatWouldAddressSomethingElseIsNeverSent(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	for _, name := range []string{"", ".", "..", "a/../b", `a\..\b`, "a/./b"} {
		expect.ErrorIs(t, errorOf(f.files.Stat(ctx, name)), storage.ErrNotFound)
		expect.ErrorIs(t, f.files.Delete(ctx, name, blobstore.If{}), storage.ErrNotFound)
		if f.files.Write(ctx, name, nil, blobstore.Upload{}) == nil {
			t.Errorf("wrote a blob named %q", name)
		}
	}
	expect.Equal(t, "calls", f.Proxy.Stats().Calls, 0)
}

func TestReadRangeReturnsThePartAndDescribesTheWhole(t *testing.T) {
	f := setUp(t)
	blobs := map[string]*blobstore.Blob{"digits": put(t, f.files, "digits", "0123456789"), "empty": put(t, f.files, "empty", "")}
	for _, c := range []struct {
		name          string
		offset, count int64
		want          string
	}{
		{"digits", 0, 4, "0123"}, {"digits", 8, 100, "89"}, {"digits", 10, 4, ""}, {"digits", 50, 4, ""}, {"digits", 0, 0, ""},
		{"empty", 0, 4, ""},
	} {
		b, data, err := f.files.ReadRange(t.Context(), c.name, c.offset, c.count, blobstore.If{})
		if err != nil || string(data) != c.want {
			t.Errorf("%+v: got %q, %v", c, data, err)
		}
		expect.Equal(t, "blob", b, blobs[c.name])
	}
	_, _, err := f.files.Read(t.Context(), "digits", 9)
	expect.ErrorIs(t, err, storage.ErrTooLarge)
	_, _, err = f.files.Read(t.Context(), "absent", 9)
	expect.ErrorIs(t, err, storage.ErrNotFound)
}

func TestReadRangeObeysItsCondition(t *testing.T) {
	f := setUp(t)
	for _, text := range []string{"text", ""} {
		old, current := put(t, f.files, "a", "old"), put(t, f.files, "a", text)
		for cond, want := range map[blobstore.If]error{
			{NoneMatch: current.ETag}: storage.ErrNotModified,
			{NoneMatch: old.ETag}:     nil,
			{Match: current.ETag}:     nil,
			{Match: old.ETag}:         storage.ErrConflict,
		} {
			_, data, err := f.files.ReadRange(t.Context(), "a", 0, 10, cond)
			expect.ErrorIs(t, err, want)
			if want == nil {
				expect.Equal(t, "data", string(data), text)
			}
		}
	}
}

func TestA304IsNotModifiedWhateverItsHeaders(t *testing.T) {
	f := setUp(t)
	f.once(proxy.GetBlob, func(*proxy.Call, func() *proxy.Reply) *proxy.Reply {
		return &proxy.Reply{Status: http.StatusNotModified, Header: http.Header{"Etag": {`"0x1"`}}}
	})
	_, _, err := f.files.ReadRange(t.Context(), "a", 0, 10, blobstore.IfAbsent())
	expect.ErrorIs(t, err, storage.ErrNotModified)
}

func TestABlobChangesOnlyUnderItsCondition(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	stale := blobstore.If{Match: put(t, f.files, "a", "kept").ETag}
	expect.NoError(t, f.files.SetMetadata(ctx, "a", map[string]string{"Touched": "yes"}, stale))
	expect.Equal(t, "metadata", expect.Must(f.files.Stat(ctx, "a"))(t).Metadata, map[string]string{"touched": "yes"})

	expect.ErrorIs(t, f.files.Write(ctx, "a", nil, blobstore.Upload{If: blobstore.IfAbsent()}), storage.ErrConflict)
	expect.ErrorIs(t, f.files.Write(ctx, "a", nil, blobstore.Upload{If: stale}), storage.ErrConflict)
	expect.ErrorIs(t, f.files.SetMetadata(ctx, "a", nil, stale), storage.ErrConflict)
	expect.ErrorIs(t, f.files.Delete(ctx, "a", stale), storage.ErrConflict)
	expect.ErrorIs(t, f.files.Delete(ctx, "absent", blobstore.If{}), storage.ErrNotFound)
	expect.Equal(t, "text", read(t, f.files, "a"), "kept")
}

func TestCopyKeepsHeadersAndObeysBothConditions(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	expect.Must(f.account.Create(ctx, storage.Containers("trash")))(t)
	trash := blobstore.Open(f.account, "trash")
	old, source := put(t, f.files, "a", "old"), put(t, f.files, "a", "new")

	expect.ErrorIs(t, trash.Copy(ctx, "b", f.files, old, blobstore.If{}), storage.ErrConflict)
	expect.ErrorIs(t, trash.Copy(ctx, "b", f.files, &blobstore.Blob{Name: "absent"}, blobstore.If{}), storage.ErrNotFound)
	expect.NoError(t, trash.Copy(ctx, "b", f.files, source, blobstore.IfAbsent()))
	expect.ErrorIs(t, trash.Copy(ctx, "b", f.files, source, blobstore.IfAbsent()), storage.ErrConflict)

	copied := expect.Must(trash.Stat(ctx, "b"))(t)
	expect.Equal(t, "content type", copied.ContentType, source.ContentType)
	expect.Equal(t, "metadata", copied.Metadata, source.Metadata)
	expect.Equal(t, "text", read(t, trash, "b"), "new")
}

func TestCopyWaitsWhileTheServiceIsCopying(t *testing.T) {
	withStatus := func(status string) proxy.Hook {
		return func(_ *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
			reply := forward()
			reply.Header.Set("x-ms-copy-status", status)
			return reply
		}
	}
	for status, want := range map[string]error{"pending": nil, "aborted": storage.ErrConflict} {
		t.Run(status, func(t *testing.T) {
			f := setUp(t)
			source := put(t, f.files, "a", "text")
			f.once(proxy.CopyBlob, withStatus("pending"))
			f.once(proxy.GetBlobProperties, withStatus(status))
			f.Proxy.ResetStats()
			expect.ErrorIs(t, f.files.Copy(t.Context(), "b", f.files, source, blobstore.If{}), want)
			if want == nil {
				expect.Equal(t, "looks at the copy", f.calls(proxy.GetBlobProperties), 2)
			}
		})
	}
}

func TestALargeUploadRepeatsOnlyTheBlockThatFailed(t *testing.T) {
	f := setUp(t)
	data := make([]byte, 8<<20+1000)
	expect.Must(rand.NewChaCha8([32]byte{}).Read(data))(t)
	f.once(proxy.PutBlock, loseReply)
	expect.NoError(t, f.files.Write(t.Context(), "big", data, blobstore.Upload{ContentType: "video/mp4", If: blobstore.IfAbsent()}))
	expect.Equal(t, "blocks sent", f.calls(proxy.PutBlock), 3)

	b, got, err := f.files.Read(t.Context(), "big", int64(len(data)))
	expect.NoError(t, err)
	expect.Equal(t, "content type", b.ContentType, "video/mp4")
	if !bytes.Equal(got, data) {
		t.Error("the bytes changed")
	}
}
