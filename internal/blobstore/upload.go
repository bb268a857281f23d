package blobstore

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"io"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/google/uuid"

	"github.com/stokerhq/stoker/internal/callopt"
	"github.com/stokerhq/stoker/internal/parallel"
	"github.com/stokerhq/stoker/internal/ptr"
)

// blockSize is what a failed try of a large upload has to send again.
const blockSize = 8 << 20

// Upload says how to store a blob.
type Upload struct {
	ContentType        string
	CacheControl       string
	ContentEncoding    string
	ContentLanguage    string
	ContentDisposition string
	Metadata           map[string]string
	If                 If
}

// Write stores data as a blob.
func (c *Container) Write(ctx context.Context, name string, data []byte, u Upload) error {
	return c.WriteFrom(ctx, name, bytes.NewReader(data), int64(len(data)), u)
}

// WriteFrom stores size bytes of r as a blob, without holding them in memory.
func (c *Container) WriteFrom(ctx context.Context, name string, r io.ReaderAt, size int64, u Upload) error {
	if err := checkBlobName(name); err != nil {
		return err
	}
	headers := &blob.HTTPHeaders{
		BlobContentType: ptr.Optional(u.ContentType), BlobCacheControl: ptr.Optional(u.CacheControl), BlobContentEncoding: ptr.Optional(u.ContentEncoding),
		BlobContentLanguage: ptr.Optional(u.ContentLanguage), BlobContentDisposition: ptr.Optional(u.ContentDisposition),
	}
	ctx = callopt.WithTransfer(ctx, min(size, blockSize))
	write := func(ctx context.Context, try func(context.Context, *blockblob.Client) error) error {
		return c.Call(ctx, "blob.write", func(ctx context.Context, client *container.Client) error {
			return try(ctx, client.NewBlockBlobClient(name))
		})
	}
	if size <= blockSize {
		opts := &blockblob.UploadOptions{HTTPHeaders: headers, Metadata: toMetadata(u.Metadata), AccessConditions: u.If.conditions()}
		return write(ctx, func(ctx context.Context, client *blockblob.Client) error {
			_, err := client.Upload(ctx, streaming.NopCloser(io.NewSectionReader(r, 0, size)), opts)
			return err
		})
	}

	upload := uuid.NewString() // keeps two uploads of one name from mixing their blocks
	ids := make([]string, (size+blockSize-1)/blockSize)
	err := parallel.Each(ctx, 4, len(ids), func(ctx context.Context, i int) error {
		ids[i] = base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%s%06d", upload, i))
		offset := int64(i) * blockSize
		return write(ctx, func(ctx context.Context, client *blockblob.Client) error {
			_, err := client.StageBlock(ctx, ids[i], streaming.NopCloser(io.NewSectionReader(r, offset, min(blockSize, size-offset))), nil)
			return err
		})
	})
	if err != nil {
		return err
	}
	opts := &blockblob.CommitBlockListOptions{HTTPHeaders: headers, Metadata: toMetadata(u.Metadata), AccessConditions: u.If.conditions()}
	return write(ctx, func(ctx context.Context, client *blockblob.Client) error {
		_, err := client.CommitBlockList(ctx, ids, opts)
		return err
	})
}
