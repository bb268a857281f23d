package storage

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
)

// Container is one blob container of an account.
type Container struct {
	*resource
	client *container.Client
}

// Container returns the named container, which need not exist yet.
func (a *Account) Container(name string) *Container {
	return &Container{resource: a.resource(BlobKind, name), client: a.blobs.NewContainerClient(name)}
}

// URL is where a browser finds a blob. It holds no credential.
func (c *Container) URL(name string) string {
	segments := strings.Split(name, "/")
	for i, s := range segments {
		segments[i] = url.PathEscape(s)
	}
	return c.account.Endpoint(BlobKind) + "/" + c.Name + "/" + strings.Join(segments, "/")
}

// Access is what anyone may do with a container, without a credential.
type Access string

// The levels of access.
const (
	Private  Access = ""
	Readable Access = "blob"
	Listable Access = "container"
)

// ErrPublicForbidden means that the account allows no public container.
var ErrPublicForbidden = errors.New("the account forbids public access")

const publicForbidden = "PublicAccessNotPermitted"

func (c *Container) create(ctx context.Context, public bool) error {
	if public {
		_, err := c.client.Create(ctx, &container.CreateOptions{Access: new(container.PublicAccessTypeBlob)})
		if !bloberror.HasCode(err, publicForbidden) {
			return err
		}
	}
	_, err := c.client.Create(ctx, nil)
	return err
}

// Access returns the container's level of public access.
func (c *Container) Access(ctx context.Context) (Access, error) {
	return fetch(ctx, c.resource, operation{name: "blob.access"}, func(ctx context.Context) (Access, error) {
		resp, err := c.client.GetProperties(ctx, nil)
		return Access(deref(resp.BlobPublicAccess)), err
	})
}

// SetAccess changes the level of public access, and keeps stored access policies.
func (c *Container) SetAccess(ctx context.Context, access Access) error {
	err := c.call(ctx, operation{name: "blob.access"}, func(ctx context.Context) error {
		current, err := c.client.GetAccessPolicy(ctx, nil)
		if err != nil {
			return err
		}
		opts := &container.SetAccessPolicyOptions{ContainerACL: current.SignedIdentifiers}
		if access != Private {
			opts.Access = new(container.PublicAccessType(access))
		}
		_, err = c.client.SetAccessPolicy(ctx, opts)
		return err
	})
	if e, ok := errors.AsType[*Error](err); ok && e.Code == publicForbidden {
		return fmt.Errorf("%s: %w", c.Resource, ErrPublicForbidden)
	}
	return err
}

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
		l.PageSize = maxPage
	}
	err = c.call(ctx, operation{name: "blob.list"}, func(ctx context.Context) error {
		var items []*container.BlobItem
		var folders []*container.BlobPrefix
		if l.Folders {
			opts := &container.ListBlobsHierarchyOptions{Prefix: optional(l.Prefix), Marker: optional(marker), MaxResults: &l.PageSize}
			page, err := c.client.NewListBlobsHierarchyPager("/", opts).NextPage(ctx)
			if err != nil {
				return err
			}
			items, folders, next = deref(page.Segment).BlobItems, deref(page.Segment).BlobPrefixes, deref(page.NextMarker)
		} else {
			opts := &container.ListBlobsFlatOptions{Prefix: optional(l.Prefix), Marker: optional(marker), MaxResults: &l.PageSize}
			page, err := c.client.NewListBlobsFlatPager(opts).NextPage(ctx)
			if err != nil {
				return err
			}
			items, next = deref(page.Segment).BlobItems, deref(page.NextMarker)
		}
		for _, item := range items {
			p := deref(item.Properties)
			blobs = append(blobs, &Blob{
				Name: deref(item.Name), ETag: bareETag(p.ETag), ContentType: deref(p.ContentType),
				Size: deref(p.ContentLength), Modified: deref(p.LastModified),
			})
		}
		for _, folder := range folders {
			blobs = append(blobs, &Blob{Name: deref(folder.Name)})
		}
		return nil
	})
	return blobs, next, err
}

// List yields every blob of a listing, holding one page at a time. An error is
// the last thing it yields.
func (c *Container) List(ctx context.Context, l Listing) iter.Seq2[*Blob, error] {
	return paged(func(marker string) ([]*Blob, string, error) { return c.Page(ctx, l, marker) })
}

func optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
