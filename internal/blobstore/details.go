package blobstore

import (
	"context"
	"encoding/xml"
	"iter"
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/stokerhq/stoker/internal/paging"
	"github.com/stokerhq/stoker/internal/ptr"
)

// Details are a blob's name, ETag and size, and what a copy of it is to be stored with.
type Details struct {
	Name, ETag string
	Size       int64

	// Upload has the names of the metadata in their own case, which only a listing tells.
	Upload Upload
}

// ListDetails yields the blobs whose names have a prefix. An error is the last thing it yields.
func (c *Container) ListDetails(ctx context.Context, prefix string) iter.Seq2[Details, error] {
	return paging.All(func(marker string) ([]Details, string, error) {
		return c.detailsPage(ctx, prefix, marker, defaultPageSize)
	})
}

// FindDetails returns the details of one blob, or nil if it does not exist.
func (c *Container) FindDetails(ctx context.Context, name string) (*Details, error) {
	for marker := ""; ; {
		page, next, err := c.detailsPage(ctx, name, marker, 1)
		switch {
		case err != nil:
			return nil, err
		case len(page) > 0 && page[0].Name == name: // A name comes before all those that start with it.
			return &page[0], nil
		case len(page) > 0 || next == "":
			return nil, nil
		}
		marker = next
	}
}

// listedMetadata is the metadata of a listing's blobs, in their order. It is
// read from the reply again because azblob puts the names in lower case.
type listedMetadata struct {
	Blobs []struct {
		Metadata struct {
			Pairs []struct {
				XMLName xml.Name
				Value   string `xml:",chardata"`
			} `xml:",any"`
		}
	} `xml:"Blobs>Blob"`
}

func (c *Container) detailsPage(ctx context.Context, prefix, marker string, size int32) (blobs []Details, next string, err error) {
	opts := &container.ListBlobsFlatOptions{
		Prefix: ptr.Optional(prefix), Marker: ptr.Optional(marker), MaxResults: &size, Include: container.ListBlobsInclude{Metadata: true},
	}
	var page container.ListBlobsFlatResponse
	var metadata listedMetadata
	err = c.Call(ctx, "blob.list", func(ctx context.Context, client *container.Client) (err error) {
		var reply *http.Response
		page, err = client.NewListBlobsFlatPager(opts).NextPage(policy.WithCaptureResponse(ctx, &reply))
		if err != nil {
			return err
		}
		metadata = listedMetadata{}
		return runtime.UnmarshalAsXML(reply, &metadata)
	})
	if err != nil {
		return nil, "", err
	}
	for i, item := range ptr.Value(page.Segment).BlobItems {
		p := ptr.Value(item.Properties)
		if ptr.Value(p.ResourceType) == "directory" { // Only a hierarchical namespace lists its folders like this.
			continue
		}
		upload := Upload{
			ContentType: ptr.Value(p.ContentType), CacheControl: ptr.Value(p.CacheControl), ContentEncoding: ptr.Value(p.ContentEncoding),
			ContentLanguage: ptr.Value(p.ContentLanguage), ContentDisposition: ptr.Value(p.ContentDisposition), Metadata: map[string]string{},
		}
		for _, pair := range metadata.Blobs[i].Metadata.Pairs {
			upload.Metadata[pair.XMLName.Local] = pair.Value
		}
		blobs = append(blobs, Details{Name: ptr.Value(item.Name), ETag: bareETag(p.ETag), Size: ptr.Value(p.ContentLength), Upload: upload})
	}
	return blobs, ptr.Value(page.NextMarker), nil
}
