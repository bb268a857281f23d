package cli

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/stokerhq/stoker/handlers/media"
	"github.com/stokerhq/stoker/internal/mediaindex"
	"github.com/stokerhq/stoker/internal/terminal"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
)

type mediaCommand struct {
	Upload    mediaUploadCommand    `cmd:"" help:"Store and index a file, and print its URL."`
	List      mediaListCommand      `cmd:"" help:"List a tenant's files."`
	URL       mediaURLCommand       `cmd:"" name:"url" help:"Print a file's URL."`
	Delete    mediaDeleteCommand    `cmd:"" help:"Move an unused file to the trash."`
	Uses      mediaUsesCommand      `cmd:"" help:"List the items that use a file."`
	Trash     mediaTrashCommand     `cmd:"" help:"List a tenant's deleted and replaced files."`
	Restore   mediaRestoreCommand   `cmd:"" help:"Bring a file back from the trash."`
	Reconcile mediaReconcileCommand `cmd:"" help:"Repair the index and the counts, and print a report."`
}

type mediaUploadCommand struct {
	itemArgs
	File string `arg:"" help:"The file to upload."`
	bulkFlag
	jsonFlag
}

func (*mediaUploadCommand) Help() string {
	return `The file goes to TENANT/TYPE/ID/NAME, with its name cleaned. One that is there already is copied to the trash and replaced. No worker is needed.

Example:

	stoker media upload north_gallery Artwork sun-1 sunrise.jpg`
}

func (c *mediaUploadCommand) Run(ctx context.Context, a *app) error {
	if err := c.item().Validate(); err != nil {
		return usage(err)
	}
	account, err := a.account()
	if err != nil {
		return err
	}
	info, err := os.Stat(c.File)
	if err != nil {
		return err
	} else if !info.Mode().IsRegular() {
		return fmt.Errorf("%q is not a regular file; upload files one by one", c.File)
	}
	f, err := os.Open(c.File)
	if err != nil {
		return err
	}
	defer f.Close()
	var file media.File
	err = a.needing(ctx, account, mediaindex.Schema(), func() (err error) {
		defer a.Spin("uploading")()
		file, err = media.NewStore(account).Upload(c.announcing(ctx, account), c.item(), filepath.Base(c.File), f, info.Size())
		return err
	})
	if err != nil {
		return err
	}
	return a.result(c.JSON, file, file.URL)
}

type mediaListCommand struct {
	Tenant string `arg:"" help:"The tenant."`
	Type   string `arg:"" optional:"" help:"Only the files of this type of content."`
	ID     string `arg:"" optional:"" help:"Only the files of this item."`
	jsonFlag
}

func (*mediaListCommand) Help() string {
	return `Examples:

	stoker media list north_gallery
	stoker media list north_gallery Artwork sun-1 --json`
}

func (c *mediaListCommand) Run(ctx context.Context, a *app) error {
	if err := wire.CheckTenant(c.Tenant); err != nil {
		return usage(err)
	}
	account, err := a.account()
	if err != nil {
		return err
	}
	folder := strings.TrimRight(c.Tenant+"/"+c.Type+"/"+c.ID, "/") + "/"
	return printFiles(a, c.JSON, media.NewStore(account).List(ctx, c.Tenant, folder))
}

func printFiles(a *app, asJSON bool, files iter.Seq2[media.File, error]) error {
	return terminal.List(a.Listing(asJSON, "PATH", "MIME", "BYTES", "PIXELS", "USES", "ALT TEXT"), files, "No files.", func(f media.File) []any {
		pixels := ""
		if f.Width > 0 {
			pixels = fmt.Sprintf("%dx%d", f.Width, f.Height)
		}
		return []any{f.Path, f.Mime, f.Size, pixels, f.RefCount, terminal.Clip(f.AltText, 40)}
	})
}

// pathArgs name a file as a job does, as "media upload" does, or by its path alone.
type pathArgs struct {
	Names []string `arg:"" name:"path" help:"The file: PATH, TENANT PATH, or TENANT TYPE ID NAME. A path starts with its tenant."`
}

func (p pathArgs) media() (m jobs.Media, err error) {
	switch len(p.Names) {
	case 1, 4:
		m.Path = strings.Join(p.Names, "/")
		m.Tenant, _, _ = strings.Cut(m.Path, "/")
	case 2:
		m.Tenant, m.Path = p.Names[0], p.Names[1]
	default:
		return m, usagef("name one file: PATH, TENANT PATH, or TENANT TYPE ID NAME")
	}
	return m, usage(m.Validate())
}

type mediaURLCommand struct {
	pathArgs
	jsonFlag
}

func (*mediaURLCommand) Help() string {
	return `The URL holds no credential. It is printed whether or not the file exists.

Example:

	stoker media url north_gallery/Artwork/sun-1/sunrise.png`
}

func (c *mediaURLCommand) Run(a *app) error {
	m, err := c.media()
	if err != nil {
		return err
	}
	account, err := a.account()
	if err != nil {
		return err
	}
	url, err := media.NewStore(account).URL(m)
	if err != nil {
		return err
	}
	return a.result(c.JSON, map[string]string{"path": m.Path, "url": url}, url)
}

type mediaDeleteCommand struct {
	pathArgs
	sendFlags
	jsonFlag
}

func (*mediaDeleteCommand) Help() string {
	return `It sends a media.delete job and waits for a worker. A file that is in use is refused. The trash keeps a file for at least 30 days, and a new use brings it back.

Example:

	stoker media delete north_gallery/Artwork/sun-1/sunrise.png`
}

func (c *mediaDeleteCommand) Run(ctx context.Context, a *app) error {
	m, err := c.media()
	if err != nil {
		return err
	}
	result, err := c.send(ctx, a, jobs.MediaDelete{Media: m})
	if err != nil {
		return err
	}
	words := m.Path + " is no longer in the media container. If it was there, the trash keeps it for at least 30 days."
	if result.Outcome == jobs.Superseded {
		words = m.Path + " was uploaded again meanwhile, and is kept."
	}
	return a.result(c.JSON, result, words)
}

type mediaReconcileCommand struct {
	Tenant  string `loud:"" placeholder:"TENANT" help:"Only this tenant. The default is all."`
	Recount bool   `loud:"" help:"Zero the counts that the application set itself. Only for one that has stopped counting."`
	Force   bool   `loud:"" help:"Remove the index rows that have no blob even if they are a large share of the tenant's. Needs --tenant."`
	dryRunFlag
	bulkFlag
	Timeout time.Duration `placeholder:"DURATION" help:"Stop waiting after this long. The default is never."`
	jsonFlag
}

func (*mediaReconcileCommand) Help() string {
	return `It sends a media.reconcile job to the bulk queue and waits for a worker.

Examples:

	stoker media reconcile --dry-run
	stoker media reconcile --tenant north_gallery`
}

func (c *mediaReconcileCommand) Validate() error {
	if c.Force && c.Tenant == "" {
		return errors.New("--force needs --tenant, to say whose rows may be removed")
	}
	return checkTenantFilter(c.Tenant)
}

func (c *mediaReconcileCommand) Run(ctx context.Context, a *app) error {
	account, err := a.account()
	if err != nil {
		return err
	}
	result, err := a.do(ctx, account, c.BulkQueue, c.Timeout, jobs.MediaReconcile{Tenant: c.Tenant, Recount: c.Recount, Force: c.Force, DryRun: c.DryRun})
	if err != nil {
		return err
	}
	return a.report(c.JSON, c.DryRun, jsontext.Value(result.Value))
}
