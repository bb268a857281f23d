package main

import (
	"context"
	"errors"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	bloblease "github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/lease"
	"github.com/google/uuid"

	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/storage"
)

const blobText = "0123456789"

// neverMatches is the condition of doctor's probes.
var neverMatches = blobstore.If{Match: "0x1"}

func (l *lab) blobRules() []rule {
	return []rule{
		{"A listing and a blob's properties give the same name and ETag.", l.onNewBlob(listingsAgree)},
		{"A listing shows that a blob has index tags, where the account and the role allow tags.", l.onNewBlob(listingsShowTags)},
		{"A listing continues across pages.", l.onNewBlob(listingsContinue)},
		{"A read gives a range, also one that passes the end, or says that nothing has changed.", l.onNewBlob(rangesAreRead)},
		{"New metadata gives a blob a new ETag, and the old one then fails.", l.onNewBlob(blobConditionsHold)},
		{"A conditional write to a missing blob creates nothing, as doctor's probes need.", l.onNewBlob(missingBlobsStayMissing)},
		{"A copy has the bytes, the type and the metadata of its source.", l.onNewBlob(copiesAreWhole)},
		{"A copy obeys the conditions on its source and its destination.", l.onNewBlob(copiesAreConditional)},
		{"A leased blob shows its lease, and cannot be deleted.", l.onNewBlob(leasesLock)},
		{"A blob with a snapshot is deleted only together with it.", l.onNewBlob(snapshotsLock)},
	}
}

// onNewBlob gives check a blob whose name needs escaping.
func (l *lab) onNewBlob(check func(context.Context, *blobstore.Container, *blobstore.Blob) error) func(context.Context) error {
	return func(ctx context.Context) error {
		c := blobstore.Open(l.account, containerName)
		name := uuid.NewString() + "/blå 50% #1+2.txt"
		upload := blobstore.Upload{ContentType: "text/plain", Metadata: map[string]string{"author": "north"}}
		if err := c.Write(ctx, name, []byte(blobText), upload); err != nil {
			return err
		}
		b, err := c.Stat(ctx, name)
		if err != nil {
			return err
		}
		return check(ctx, c, b)
	}
}

func listingsAgree(ctx context.Context, c *blobstore.Container, b *blobstore.Blob) error {
	var listed []string
	for found, err := range c.List(ctx, blobstore.Listing{Prefix: b.Name}) {
		if err != nil {
			return err
		}
		listed = append(listed, found.Name, found.ETag)
	}
	return equal("the listing", listed, []string{b.Name, b.ETag})
}

func listingsShowTags(ctx context.Context, c *blobstore.Container, b *blobstore.Blob) error {
	tagged := false
	err := c.Call(ctx, "blob.tags", func(ctx context.Context, client *container.Client) error {
		// Where tags are refused, the blob has none, and the listing must say so.
		_, refusal := client.NewBlobClient(b.Name).SetTags(ctx, map[string]string{"rights": "press"}, nil)
		tagged = refusal == nil
		return nil
	})
	if err != nil {
		return err
	}
	var hasTags []bool
	for found, err := range c.List(ctx, blobstore.Listing{Prefix: b.Name}) {
		if err != nil {
			return err
		}
		hasTags = append(hasTags, found.HasTags)
	}
	return equal("whether the listed blob has tags", hasTags, []bool{tagged})
}

func listingsContinue(ctx context.Context, c *blobstore.Container, b *blobstore.Blob) error {
	names := []string{b.Name, b.Name + "1", b.Name + "2"}
	for _, name := range names[1:] {
		if err := c.Write(ctx, name, nil, blobstore.Upload{}); err != nil {
			return err
		}
	}
	var listed []string
	for found, err := range c.List(ctx, blobstore.Listing{Prefix: b.Name, PageSize: 1}) {
		if err != nil {
			return err
		}
		listed = append(listed, found.Name)
	}
	return equal("the listing", listed, names)
}

func rangesAreRead(ctx context.Context, c *blobstore.Container, b *blobstore.Blob) error {
	whole, tail, err := c.ReadRange(ctx, b.Name, 7, 100, blobstore.If{})
	if err != nil {
		return err
	}
	_, beyond, beyondErr := c.ReadRange(ctx, b.Name, 50, 1, blobstore.If{})
	_, _, unchangedErr := c.ReadRange(ctx, b.Name, 0, 1, blobstore.If{NoneMatch: b.ETag})
	return errors.Join(
		equal("the range", string(tail), blobText[7:]), equal("the size", whole.Size, b.Size),
		beyondErr, equal("what lies past the end", string(beyond), ""), means(unchangedErr, storage.ErrNotModified))
}

func blobConditionsHold(ctx context.Context, c *blobstore.Container, b *blobstore.Blob) error {
	old := blobstore.If{Match: b.ETag}
	return errors.Join(
		c.SetMetadata(ctx, b.Name, b.Metadata, old),
		means(c.Write(ctx, b.Name, nil, blobstore.Upload{If: old}), storage.ErrConflict),
		means(c.Write(ctx, b.Name, nil, blobstore.Upload{If: blobstore.IfAbsent()}), storage.ErrConflict),
		means(c.Delete(ctx, b.Name, old), storage.ErrConflict))
}

func missingBlobsStayMissing(ctx context.Context, c *blobstore.Container, b *blobstore.Blob) error {
	absent := b.Name + "-absent"
	probeErr := errors.Join(
		stale(c.Write(ctx, absent, []byte(blobText), blobstore.Upload{If: neverMatches})),
		stale(c.SetMetadata(ctx, absent, nil, neverMatches)),
		stale(c.Delete(ctx, absent, neverMatches)))
	_, err := c.Stat(ctx, absent)
	return errors.Join(probeErr, means(err, storage.ErrNotFound))
}

func copiesAreWhole(ctx context.Context, c *blobstore.Container, b *blobstore.Blob) error {
	name := b.Name + "-copy"
	if err := c.Copy(ctx, name, c, b, blobstore.IfAbsent()); err != nil {
		return err
	}
	copied, data, err := c.Read(ctx, name, b.Size)
	if err != nil {
		return err
	}
	return errors.Join(
		equal("the bytes", string(data), blobText), equal("the type", copied.ContentType, b.ContentType),
		equal("the metadata", copied.Metadata, b.Metadata))
}

func copiesAreConditional(ctx context.Context, c *blobstore.Container, b *blobstore.Blob) error {
	taken := b.Name + "-taken"
	free := b.Name + "-free"
	return errors.Join(
		c.Write(ctx, taken, nil, blobstore.Upload{}),
		means(c.Copy(ctx, taken, c, b, blobstore.IfAbsent()), storage.ErrConflict),
		c.SetMetadata(ctx, b.Name, nil, blobstore.If{}),
		means(c.Copy(ctx, free, c, b, blobstore.If{}), storage.ErrConflict),
		c.Delete(ctx, b.Name, blobstore.If{}),
		stale(c.Copy(ctx, free, c, b, blobstore.If{})))
}

func leasesLock(ctx context.Context, c *blobstore.Container, b *blobstore.Blob) error {
	err := c.Call(ctx, "blob.lease", func(ctx context.Context, client *container.Client) error {
		leaser, err := bloblease.NewBlobClient(client.NewBlobClient(b.Name), nil)
		if err != nil {
			return err
		}
		_, err = leaser.AcquireLease(ctx, int32(lease.Seconds()), nil) // It does not stop the container from being deleted.
		return err
	})
	if err != nil {
		return err
	}
	leased, err := c.Stat(ctx, b.Name)
	if err != nil {
		return err
	}
	return errors.Join(equal("the lock", leased.Lock, "leased"), means(c.Delete(ctx, b.Name, blobstore.If{}), blobstore.ErrLocked))
}

func snapshotsLock(ctx context.Context, c *blobstore.Container, b *blobstore.Blob) error {
	err := c.Call(ctx, "blob.snapshot", func(ctx context.Context, client *container.Client) error {
		_, err := client.NewBlobClient(b.Name).CreateSnapshot(ctx, nil)
		return err
	})
	if err != nil {
		return err
	}
	return errors.Join(means(c.Delete(ctx, b.Name, blobstore.If{NoSnapshots: true}), blobstore.ErrLocked), c.Delete(ctx, b.Name, blobstore.If{}))
}
