// Package blobstore reads and writes the blobs of one container. It adds to the
// Azure SDK what Stoker relies on: ETags that compare equal wherever they came
// from, names that cannot leave the container, and copies that are whole.
package blobstore

import (
	"context"
	"iter"
	"net/url"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/stokerhq/stoker/internal/paging"
	"github.com/stokerhq/stoker/internal/ptr"
	"github.com/stokerhq/stoker/storage"
)

// Container is one blob container of an account.
type Container struct {
	Name    string
	account *storage.Account
}

// Open returns the named container, which need not exist yet.
func Open(account *storage.Account, name string) *Container {
	return &Container{Name: name, account: account}
}

func (c *Container) String() string { return "container " + c.Name }

// URL is where a browser finds a blob. It holds no credential.
func (c *Container) URL(name string) string {
	segments := strings.Split(name, "/")
	for i, s := range segments {
		segments[i] = url.PathEscape(s)
	}
	return c.account.Endpoint(storage.BlobKind) + "/" + c.Name + "/" + strings.Join(segments, "/")
}

// Call makes a call that Container has no method for, with the account's
// credential, retries and metrics. name labels it in errors and metrics.
func (c *Container) Call(ctx context.Context, name string, try func(context.Context, *container.Client) error) error {
	return c.account.CallContainer(ctx, c.Name, name, try)
}

const defaultPageSize = 1000

// Listing selects blobs, which come in order of their names.
type Listing struct {
	Prefix string

	// Folders stops at the next slash after Prefix. Each folder comes as a
	// Blob that has only a Name, ending in the slash, after its page's blobs.
	Folders bool

	// PageSize is at most 5,000; the default is 1,000.
	PageSize int32
}

// Page lists one page from a marker, which is "" at the start and at the end.
// The blobs carry no metadata.
func (c *Container) Page(ctx context.Context, l Listing, marker string) (blobs []*Blob, next string, err error) {
	if l.PageSize == 0 {
		l.PageSize = defaultPageSize
	}
	err = c.Call(ctx, "blob.list", func(ctx context.Context, client *container.Client) error {
		var items []*container.BlobItem
		var folders []*container.BlobPrefix
		if l.Folders {
			opts := &container.ListBlobsHierarchyOptions{Prefix: ptr.Optional(l.Prefix), Marker: ptr.Optional(marker), MaxResults: &l.PageSize}
			page, err := client.NewListBlobsHierarchyPager("/", opts).NextPage(ctx)
			if err != nil {
				return err
			}
			items = ptr.Value(page.Segment).BlobItems
			folders = ptr.Value(page.Segment).BlobPrefixes
			next = ptr.Value(page.NextMarker)
		} else {
			opts := &container.ListBlobsFlatOptions{Prefix: ptr.Optional(l.Prefix), Marker: ptr.Optional(marker), MaxResults: &l.PageSize}
			page, err := client.NewListBlobsFlatPager(opts).NextPage(ctx)
			if err != nil {
				return err
			}
			items = ptr.Value(page.Segment).BlobItems
			next = ptr.Value(page.NextMarker)
		}
		for _, item := range items {
			p := ptr.Value(item.Properties)
			if ptr.Value(p.ResourceType) == "directory" { // Only a hierarchical namespace lists its folders like this.
				continue
			}
			blobs = append(blobs, &Blob{
				Name: ptr.Value(item.Name), ETag: bareETag(p.ETag), ContentType: ptr.Value(p.ContentType),
				Size: ptr.Value(p.ContentLength), Modified: ptr.Value(p.LastModified),
				Lock: listedLock(p), HasTags: ptr.Value(p.TagCount) > 0,
			})
		}
		for _, folder := range folders {
			blobs = append(blobs, &Blob{Name: ptr.Value(folder.Name)})
		}
		return nil
	})
	return blobs, next, err
}

// List yields every blob of a listing, holding one page at a time. An error is
// the last thing it yields.
func (c *Container) List(ctx context.Context, l Listing) iter.Seq2[*Blob, error] {
	return paging.All(func(marker string) ([]*Blob, string, error) { return c.Page(ctx, l, marker) })
}
