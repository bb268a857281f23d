package cli

import (
	"context"
	"errors"

	"github.com/stokerhq/stoker/handlers/media"
	"github.com/stokerhq/stoker/internal/collection"
	"github.com/stokerhq/stoker/internal/mediaindex"
	"github.com/stokerhq/stoker/internal/terminal"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
)

type mediaUsesCommand struct {
	pathArgs
	jsonFlag
}

func (*mediaUsesCommand) Help() string {
	return `It reads all of the tenant's items, so it also finds those that your application has written itself.

Example:

	stoker media uses north_gallery/Artwork/sun-1/sunrise.png`
}

func (c *mediaUsesCommand) Run(ctx context.Context, a *app) error {
	m, err := c.media()
	if err != nil {
		return err
	}
	account, err := a.account()
	if err != nil {
		return err
	}
	stop := a.Spin("searching")
	users, err := collection.AllUsers(ctx, account, m)
	stop()
	if err != nil {
		return err
	}
	if len(users) == 0 {
		return explainNoUsers(ctx, a, account, m)
	}
	listing := a.Listing(c.JSON, "TYPE", "ID")
	for _, item := range users {
		if err := listing.Add(item, item.Type, item.ID); err != nil {
			return err
		}
	}
	return listing.Flush()
}

// explainNoUsers tells an unused file from a mistyped path, and from one that has a manual count.
func explainNoUsers(ctx context.Context, a *app, account *storage.Account, m jobs.Media) error {
	file, err := media.NewStore(account).Get(ctx, m)
	switch {
	case errors.Is(err, storage.ErrNotFound):
		a.Notef("No item uses it, and the index has no file with that path.")
	case err != nil:
		return err
	case file.RefCount > 0:
		a.Notef("No item uses it, but its refCount is %d: your application has counted uses itself.", file.RefCount)
	default:
		a.Notef("No item uses it.")
	}
	return nil
}

type mediaTrashCommand struct {
	Tenant string `arg:"" help:"The tenant."`
	jsonFlag
}

func (*mediaTrashCommand) Help() string {
	return `Example:

	stoker media trash north_gallery`
}

func (c *mediaTrashCommand) Run(ctx context.Context, a *app) error {
	if err := wire.CheckTenant(c.Tenant); err != nil {
		return usage(err)
	}
	account, err := a.account()
	if err != nil {
		return err
	}
	files := mediaindex.Open(account, c.Tenant).Trash(ctx)
	return terminal.List(a.Listing(c.JSON, "PATH", "BYTES", "TRASHED", "VERSION"), files, "The trash is empty.", func(f mediaindex.TrashedFile) []any {
		return []any{f.Path, f.Size, terminal.Time(f.Trashed), f.Version}
	})
}

type mediaRestoreCommand struct {
	pathArgs
	Copy string `env:"-" placeholder:"VERSION" help:"The copy to bring back, as \"media trash\" lists it. A file that is in the way goes to the trash. The default is the latest."`
	bulkFlag
	jsonFlag
}

func (*mediaRestoreCommand) Help() string {
	return `The file gets back its alt text and its count. No worker is needed.

Example:

	stoker media restore north_gallery/Artwork/sun-1/sunrise.png`
}

func (c *mediaRestoreCommand) Run(ctx context.Context, a *app) error {
	m, err := c.media()
	if err != nil {
		return err
	}
	account, err := a.account()
	if err != nil {
		return err
	}
	_, err = mediaindex.Open(account, m.Tenant).Restore(c.announcing(ctx, account), mediaindex.BlobName(m.Path), c.Copy)
	if err != nil {
		return err
	}
	file, err := media.NewStore(account).Get(ctx, m)
	if err != nil {
		return err
	}
	return a.result(c.JSON, file, file.Path+" is back.")
}
