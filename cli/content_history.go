package cli

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/stokerhq/stoker/handlers/content"
	"github.com/stokerhq/stoker/internal/history"
	"github.com/stokerhq/stoker/internal/terminal"
	"github.com/stokerhq/stoker/jobs"
)

// historyFlag is for the commands that run a worker.
type historyFlag struct {
	History retention `default:"720h" placeholder:"DURATION" help:"How long a version is kept after it was replaced, or off. The default is ${default}. The trash keeps pictures at least as long."`
}

// retention is a value of [worker.Config.History].
type retention time.Duration

// UnmarshalText refuses zero, which some would mean as "off" and others as "for ever".
func (r *retention) UnmarshalText(text []byte) error {
	if string(text) == "off" {
		*r = retention(history.Off)
		return nil
	}
	d, err := time.ParseDuration(string(text))
	if err != nil || d <= 0 {
		return fmt.Errorf("%.40q is neither off nor a duration over 0, such as 2160h for 90 days", text)
	}
	*r = retention(d)
	return nil
}

type contentHistoryCommand struct {
	itemArgs
	jsonFlag
}

func (*contentHistoryCommand) Help() string {
	return `The newest version comes first. With --json each line also holds the version's data.

Example:

	stoker content history north_gallery Artwork sun-1`
}

func (c *contentHistoryCommand) Run(ctx context.Context, a *app) error {
	if err := c.item().Validate(); err != nil {
		return usage(err)
	}
	store, err := a.content(content.Counters{})
	if err != nil {
		return err
	}
	listing := a.Listing(c.JSON, "VERSION", "TIME", "BY", "STATE", "CHANGED")
	return terminal.List(listing, store.History(ctx, c.item()), "No versions.", func(v content.Version) []any {
		return []any{v.Version, terminal.Time(v.Time), terminal.Clip(authorOf(v), 40), fateOf(v), terminal.Clip(strings.Join(v.Changed, ", "), 80)}
	})
}

func authorOf(v content.Version) string {
	if v.Source != string(history.FromJob) {
		return "(" + v.Source + ")"
	}
	return v.Actor
}

func fateOf(v content.Version) string {
	if v.State != string(history.Deleted) {
		return v.State
	}
	fate := "deleted " + terminal.Time(v.DeletedAt)
	if v.DeletedBy != "" {
		fate += " by " + terminal.Clip(v.DeletedBy, 40)
	}
	return fate
}

func printDeleted(a *app, asJSON bool, items iter.Seq2[content.Version, error]) error {
	listing := a.Listing(asJSON, "ID", "DELETED", "BY", "VERSION", "DATA")
	return terminal.List(listing, items, "No deleted items.", func(v content.Version) []any {
		return []any{v.RowKey, terminal.Time(v.DeletedAt), terminal.Clip(v.DeletedBy, 40), v.Version, preview(v.Data)}
	})
}

type contentRestoreCommand struct {
	itemArgs
	Version *string `arg:"" optional:"" help:"A version that 'stoker content history' lists. Without it, a deleted item comes back as it last was."`
	IfMatch *string `loud:"" placeholder:"ETAG" help:"Restore only if the item still has this ETag."`
	Actor   string  `placeholder:"NAME" help:"Who restores it, for the item's history."`
	sendFlags
	jsonFlag
}

func (*contentRestoreCommand) Help() string {
	return `It sends a content.restore job, and waits for a worker to apply it. What the restore replaces is kept as a version too.

Examples:

	stoker content restore north_gallery Artwork sun-1
	stoker content restore north_gallery Artwork sun-1 9f2c41d07be35a68 --actor ada`
}

func (c *contentRestoreCommand) Run(ctx context.Context, a *app) error {
	restore := jobs.Restore{Item: c.item(), Version: c.Version, IfMatch: c.IfMatch}
	result, err := c.send(ctx, a, restore, jobs.WithActor(c.Actor))
	if err != nil {
		return err
	}
	if result.Outcome == jobs.Superseded {
		return errors.New("a later change to the item won over the restore; see `stoker content history`")
	}
	return a.result(c.JSON, result, fmt.Sprintf("Restored the %s %q of %s.", c.Type, c.ID, c.Tenant))
}
