package blobstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/lease"

	"github.com/stokerhq/stoker/internal/callopt"
	"github.com/stokerhq/stoker/internal/ptr"
	"github.com/stokerhq/stoker/internal/sleep"
	"github.com/stokerhq/stoker/storage"
)

// Blob describes a blob.
type Blob struct {
	Name        string
	ETag        string // without quotes, so that listings and headers agree
	ContentType string
	Size        int64
	Modified    time.Time // in whole seconds

	// Metadata has lower-case names.
	Metadata map[string]string

	// Lock says why the blob cannot be copied or deleted now, such as "archived".
	// It is empty if nothing is known against it. [Container.Stat] sets it, and so
	// does a listing, which knows nothing of legal holds and immutability.
	Lock string

	// HasTags is set by [Container.Stat] and by a listing if the blob has index tags.
	HasTags bool
}

// ErrLocked means that the blob's own state forbids the call: it is leased,
// archived, immutable or encrypted with a customer's key, or it has snapshots.
var ErrLocked = errors.New("the blob is leased or otherwise locked")

// noteLock adds [ErrLocked] to the errors that mean it.
func noteLock(err error) error {
	e, ok := errors.AsType[*storage.Error](err)
	if !ok {
		return err
	}
	switch {
	case e.Code == "LeaseIdMissing", e.Code == "SnapshotsPresent", e.Code == customerKey,
		e.Code == "BlobArchived", e.Code == "BlobBeingRehydrated", strings.HasPrefix(e.Code, "BlobImmutable"),
		e.Code == "CannotVerifyCopySource" && e.Status == http.StatusConflict:
		return fmt.Errorf("%w: %w", ErrLocked, err)
	}
	return err
}

const (
	customerKey     = "BlobUsesCustomerSpecifiedEncryption"
	customerKeyLock = "encrypted with a customer's key"
)

func lockOf(p blob.GetPropertiesResponse) string {
	switch {
	case ptr.Value(p.LeaseStatus) == lease.StatusTypeLocked:
		return "leased"
	case ptr.Value(p.AccessTier) == string(blob.AccessTierArchive):
		return "archived"
	case ptr.Value(p.LegalHold):
		return "under a legal hold"
	case ptr.Value(p.ImmutabilityPolicyExpiresOn).After(time.Now()):
		return "immutable"
	}
	return ""
}

func listedLock(p container.BlobProperties) string {
	if ptr.Value(p.CustomerProvidedKeySHA256) != "" {
		return customerKeyLock
	}
	return lockOf(blob.GetPropertiesResponse{LeaseStatus: p.LeaseStatus, AccessTier: (*string)(p.AccessTier)})
}

// If makes a call on a blob conditional. A failed condition is [storage.ErrConflict],
// or for NoneMatch on a read [storage.ErrNotModified].
type If struct {
	Match     string
	NoneMatch string

	// NoSnapshots makes a delete fail with [ErrLocked] if the blob has snapshots.
	NoSnapshots bool
}

// IfAbsent lets a write create a blob, but not replace one.
func IfAbsent() If { return If{NoneMatch: "*"} }

func (c If) conditions() *blob.AccessConditions {
	return &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{
		IfMatch: quotedETag(c.Match), IfNoneMatch: quotedETag(c.NoneMatch),
	}}
}

func quotedETag(etag string) *azcore.ETag {
	switch etag {
	case "":
		return nil
	case "*":
		return new(azcore.ETagAny)
	default:
		return new(azcore.ETag(`"` + etag + `"`))
	}
}

func bareETag(etag *azcore.ETag) string { return strings.Trim(string(ptr.Value(etag)), `"`) }

// Stat describes a blob, or fails with [storage.ErrNotFound].
func (c *Container) Stat(ctx context.Context, name string) (*Blob, error) {
	resp, err := c.properties(ctx, name)
	if e, ok := errors.AsType[*storage.Error](err); ok && e.Code == customerKey {
		return c.statByListing(ctx, name)
	}
	if err != nil {
		return nil, err
	}
	return &Blob{
		Name: name, ETag: bareETag(resp.ETag), ContentType: ptr.Value(resp.ContentType),
		Size: ptr.Value(resp.ContentLength), Modified: ptr.Value(resp.LastModified), Metadata: fromMetadata(resp.Metadata),
		Lock: lockOf(resp), HasTags: ptr.Value(resp.TagCount) > 0,
	}, nil
}

// statByListing describes a blob that answers only to whoever has its key.
func (c *Container) statByListing(ctx context.Context, name string) (*Blob, error) {
	for b, err := range c.List(ctx, Listing{Prefix: name, PageSize: 1}) {
		if err != nil {
			return nil, err
		}
		if b.Name != name {
			break
		}
		b.Lock = customerKeyLock
		return b, nil
	}
	return nil, fmt.Errorf("%s/%s: %w", c.Name, name, storage.ErrNotFound)
}

// Find is [Container.Stat] with nil for a blob that does not exist.
func (c *Container) Find(ctx context.Context, name string) (*Blob, error) {
	b, err := c.Stat(ctx, name)
	if errors.Is(err, storage.ErrNotFound) {
		return nil, nil
	}
	return b, err
}

// callBlob is [Container.Call] for a blob that has to exist.
func (c *Container) callBlob(ctx context.Context, name, op string, try func(context.Context, *blob.Client) error) error {
	if err := checkBlobName(name); err != nil {
		return fmt.Errorf("%w: %w", storage.ErrNotFound, err)
	}
	return noteLock(c.Call(ctx, op, func(ctx context.Context, client *container.Client) error {
		return try(ctx, client.NewBlobClient(name))
	}))
}

func (c *Container) properties(ctx context.Context, name string) (resp blob.GetPropertiesResponse, err error) {
	err = c.callBlob(ctx, name, "blob.stat", func(ctx context.Context, client *blob.Client) (err error) {
		resp, err = client.GetProperties(ctx, nil)
		return err
	})
	return resp, err
}

// ReadRange returns up to count bytes of a blob from offset, and describes the whole.
func (c *Container) ReadRange(ctx context.Context, name string, offset, count int64, cond If) (b *Blob, data []byte, err error) {
	// To azblob a count of zero means all.
	opts := &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: offset, Count: max(count, 1)}, AccessConditions: cond.conditions()}
	err = c.callBlob(callopt.WithTransfer(ctx, count), name, "blob.read", func(ctx context.Context, client *blob.Client) error {
		var raw *http.Response
		resp, err := client.DownloadStream(policy.WithCaptureResponse(ctx, &raw), opts)
		if err != nil {
			return err
		}
		if resp.Body != nil {
			defer func() { _ = resp.Body.Close() }()
		}
		if raw.StatusCode == http.StatusNotModified {
			return &storage.Error{Status: http.StatusNotModified} // which azblob returns as a success
		}
		b = &Blob{
			Name: name, ETag: bareETag(resp.ETag), ContentType: ptr.Value(resp.ContentType),
			Size: ptr.Value(resp.ContentLength), Modified: ptr.Value(resp.LastModified), Metadata: fromMetadata(resp.Metadata),
		}
		data = make([]byte, max(min(b.Size, count), 0))
		if _, total, ok := strings.Cut(ptr.Value(resp.ContentRange), "/"); ok {
			b.Size, err = strconv.ParseInt(total, 10, 64)
			if err != nil {
				return err
			}
		}
		_, err = io.ReadFull(resp.Body, data)
		return err
	})
	if e, ok := errors.AsType[*storage.Error](err); ok && e.Status == http.StatusRequestedRangeNotSatisfiable {
		// The blob is empty or ends before offset, unless it has just been replaced.
		b, err = c.Stat(ctx, name)
		if err == nil && b.Size > offset {
			return c.ReadRange(ctx, name, offset, count, cond)
		}
		return b, nil, err
	}
	return b, data, err
}

// Read returns a whole blob of at most limit bytes.
func (c *Container) Read(ctx context.Context, name string, limit int64) (*Blob, []byte, error) {
	b, data, err := c.ReadRange(ctx, name, 0, limit, If{})
	if err == nil && b.Size > limit {
		return b, nil, fmt.Errorf("%s/%s is %w: %d bytes, and the limit is %d", c.Name, name, storage.ErrTooLarge, b.Size, limit)
	}
	return b, data, err
}

// Delete removes a blob and its snapshots, or fails with [storage.ErrNotFound].
func (c *Container) Delete(ctx context.Context, name string, cond If) error {
	opts := &blob.DeleteOptions{AccessConditions: cond.conditions()}
	if !cond.NoSnapshots {
		opts.DeleteSnapshots = new(blob.DeleteSnapshotsOptionTypeInclude)
	}
	return c.callBlob(ctx, name, "blob.delete", func(ctx context.Context, client *blob.Client) error {
		_, err := client.Delete(ctx, opts)
		return err
	})
}

// SetMetadata replaces a blob's metadata, which gives it a new ETag and time.
func (c *Container) SetMetadata(ctx context.Context, name string, metadata map[string]string, cond If) error {
	return c.callBlob(ctx, name, "blob.metadata", func(ctx context.Context, client *blob.Client) error {
		_, err := client.SetMetadata(ctx, toMetadata(metadata), &blob.SetMetadataOptions{AccessConditions: cond.conditions()})
		return err
	})
}

// Copy has the service copy a blob of the same account, with its headers and
// metadata, to name in c, and waits until that is done. source.ETag, if set,
// must still match. If source came from [Container.Stat] or a listing, its index
// tags are copied too, where the credential may read and write tags.
func (c *Container) Copy(ctx context.Context, name string, from *Container, source *Blob, cond If) error {
	if err := errors.Join(checkBlobName(name), checkBlobName(source.Name)); err != nil {
		return err
	}
	tags, err := from.tags(ctx, source)
	if err != nil {
		return err
	}
	opts := &blob.StartCopyFromURLOptions{
		BlobTags:                       tags,
		AccessConditions:               cond.conditions(),
		SourceModifiedAccessConditions: &blob.SourceModifiedAccessConditions{SourceIfMatch: quotedETag(source.ETag)},
	}
	var status blob.CopyStatusType
	err = c.Call(ctx, "blob.copy", func(ctx context.Context, destination *container.Client) error {
		client := destination.NewBlobClient(name)
		sourceURL := c.account.Endpoint(storage.BlobKind) + "/" + from.Name + "/" + url.PathEscape(source.Name)
		if _, sas, ok := strings.Cut(destination.URL(), "?"); ok {
			sourceURL += "?" + sas // The service reads the source with the account's SAS.
		}
		resp, err := client.StartCopyFromURL(ctx, sourceURL, opts)
		if opts.BlobTags != nil && forbidden(err) {
			opts.BlobTags = nil
			resp, err = client.StartCopyFromURL(ctx, sourceURL, opts)
		}
		status = ptr.Value(resp.CopyStatus)
		return err
	})
	if err != nil || status == blob.CopyStatusTypeSuccess {
		return noteLock(err)
	}
	return c.AwaitCopy(ctx, name)
}

// tags returns a blob's index tags, which the service leaves out of a copy. It
// returns none if the credential may not read them: that takes Blob Data Owner.
func (c *Container) tags(ctx context.Context, b *Blob) (tags map[string]string, err error) {
	if !b.HasTags {
		return nil, nil
	}
	err = c.callBlob(ctx, b.Name, "blob.tags", func(ctx context.Context, client *blob.Client) error {
		resp, err := client.GetTags(ctx, nil)
		if forbidden(err) { // Handled here, so that it does not count as an outage.
			return nil
		}
		tags = map[string]string{}
		for _, tag := range resp.BlobTagSet {
			tags[ptr.Value(tag.Key)] = ptr.Value(tag.Value)
		}
		return err
	})
	return tags, err
}

func forbidden(err error) bool {
	e, ok := errors.AsType[*azcore.ResponseError](err)
	return ok && e.StatusCode == http.StatusForbidden
}

// AwaitCopy waits until a blob is whole: a copy shows under its name before
// its bytes have arrived. It fails with [storage.ErrConflict] if the copy was given up.
func (c *Container) AwaitCopy(ctx context.Context, name string) error {
	for {
		resp, err := c.properties(ctx, name)
		status := ptr.Value(resp.CopyStatus)
		switch {
		case err != nil || status == "" || status == blob.CopyStatusTypeSuccess:
			return err
		case status != blob.CopyStatusTypePending:
			return fmt.Errorf("copy to %s/%s: %s: %w", c.Name, name, status, storage.ErrConflict)
		}
		const poll = 250 * time.Millisecond
		callopt.ReportDelay(ctx, poll, false)
		if err := sleep.For(ctx, poll); err != nil {
			return err
		}
	}
}

func fromMetadata(metadata map[string]*string) map[string]string {
	plain := make(map[string]string, len(metadata))
	for name, value := range metadata {
		plain[strings.ToLower(name)] = ptr.Value(value)
	}
	return plain
}

func toMetadata(plain map[string]string) map[string]*string {
	metadata := make(map[string]*string, len(plain))
	for name, value := range plain {
		metadata[name] = &value
	}
	return metadata
}

// checkBlobName refuses a name whose URL would lead to the container or, once a
// server has resolved its dots, to another blob.
func checkBlobName(name string) error {
	segments := strings.FieldsFunc(name, func(r rune) bool { return r == '/' || r == '\\' })
	if len(segments) == 0 || slices.Contains(segments, ".") || slices.Contains(segments, "..") {
		return fmt.Errorf(`blob name %.300q is empty or has a "." or ".." segment`, name)
	}
	return nil
}
