package storage_test

import (
	"io"
	"net/http"
	"slices"
	"testing"

	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/internal/publicaccess"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/expect"
	"github.com/stokerhq/stoker/test/proxy"
)

func TestAListingGoesThroughEveryPage(t *testing.T) {
	f := setUp(t)
	for _, name := range []string{"s/1", "t/1", "t/a/1", "t/a/2", "t/b/1", "t/z", "u"} {
		put(t, f.files, name, "")
	}
	for listing, want := range map[blobstore.Listing][]string{
		{Prefix: "t/", PageSize: 2}:                {"t/1", "t/a/1", "t/a/2", "t/b/1", "t/z"},
		{Prefix: "t/", PageSize: 2, Folders: true}: {"t/1", "t/a/", "t/b/", "t/z"},
		{Folders: true}:                            {"s/", "t/", "u"},
		{Prefix: "none"}:                           nil,
	} {
		var names []string
		for _, b := range collect(t, f.files.List(t.Context(), listing)) {
			names = append(names, b.Name)
		}
		slices.Sort(names)
		expect.Equal(t, "names", names, want)
	}
}

func TestAnyoneCanFetchAPublicBlobByItsURL(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	expect.Must(f.account.Create(ctx, storage.Schema{{Kind: storage.BlobKind, Name: "media", Public: true}}))(t)
	media := blobstore.Open(f.account, "media")
	expect.Equal(t, "access", expect.Must(publicaccess.Of(ctx, media))(t), publicaccess.Readable)
	const name = "t/50% café #1?.png"
	put(t, media, name, "picture")

	resp, err := http.Get(media.URL(name))
	expect.NoError(t, err)
	defer resp.Body.Close()
	expect.Equal(t, "body", string(expect.Must(io.ReadAll(resp.Body))(t)), "picture")
}

func TestAccessCanBeChanged(t *testing.T) {
	f := setUp(t)
	expect.Equal(t, "access at first", expect.Must(publicaccess.Of(t.Context(), f.files))(t), publicaccess.Private)
	for _, access := range []publicaccess.Level{publicaccess.Listable, publicaccess.Readable, publicaccess.Private} {
		expect.NoError(t, publicaccess.Set(t.Context(), f.files, access))
		expect.Equal(t, "access", expect.Must(publicaccess.Of(t.Context(), f.files))(t), access)
	}
}

func TestAnAccountThatForbidsPublicAccessGetsAPrivateContainer(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	f.Proxy.Intercept(proxy.ForbidPublicAccess)
	expect.Must(f.account.Create(ctx, storage.Schema{{Kind: storage.BlobKind, Name: "media", Public: true}}))(t)
	media := blobstore.Open(f.account, "media")
	expect.Equal(t, "access", expect.Must(publicaccess.Of(ctx, media))(t), publicaccess.Private)
	wantText(t, publicaccess.Set(ctx, media, publicaccess.Readable), "PublicAccessNotPermitted")
}
