package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/stokerhq/stoker/internal/tenant"
	"github.com/stokerhq/stoker/internal/terminal"
	"github.com/stokerhq/stoker/internal/wire"
)

// shownDifferences is how many items are listed above a question. A dry run lists all.
const shownDifferences = 30

type tenantRewindCommand struct {
	Tenant string `arg:"" help:"The tenant."`
	To     string `required:"" env:"-" placeholder:"TIME" help:"The time to go back to, with its zone, such as 2027-01-01T09:00:00+01:00."`
	confirmFlags
	rateFlag
	bulkFlag
}

func (*tenantRewindCommand) Help() string {
	return `It saves each item's version of that time again, and deletes the items that were created since. History keeps what it replaces, so a rewind can be rewound. It needs no worker.

Examples:

	stoker tenant rewind north_gallery --to 2027-01-01T09:00:00Z --dry-run
	stoker tenant rewind north_gallery --to 2027-01-01T09:00:00Z`
}

func (c *tenantRewindCommand) Run(ctx context.Context, a *app) error {
	if err := wire.CheckTenant(c.Tenant); err != nil {
		return usage(err)
	}
	to, err := time.Parse(time.RFC3339, c.To)
	if err != nil {
		return usagef("--to %.60q is not a time with a zone, such as 2027-01-01T09:00:00Z or 2027-01-01T10:00:00+01:00", c.To)
	}
	if time.Until(to) > time.Minute {
		return usagef("--to %s is in the future; check its zone", c.To)
	}
	account, err := a.account()
	if err != nil {
		return err
	}
	go tuneCollector(ctx)
	var plan *tenant.Rewind
	err = a.withProgress(ctx, "comparing", 0, func(advance func(int)) (err error) {
		plan, err = tenant.Scope{Account: account, Tenant: c.Tenant, Pace: c.pace(), Advance: advance}.PlanRewind(ctx, to)
		return err
	})
	if err != nil {
		return err
	}

	changes := len(plan.Differences) - plan.Count(tenant.Skip)
	flags := c.confirmFlags
	flags.Yes = flags.Yes || changes == 0 && !plan.Interrupted // There is nothing to ask.
	question := fmt.Sprintf("Rewind %q in %s to %s?", c.Tenant, account.Name(), terminal.Time(to))
	confirmed, err := flags.confirm(ctx, a, account, question, func() error { return c.show(a, plan) })
	if !confirmed || changes == 0 && !plan.Interrupted {
		return err
	}

	var outcome tenant.Outcome
	err = a.withProgress(ctx, "rewinding", changes, func(advance func(int)) (err error) {
		plan.Advance = advance
		outcome, err = plan.Run(c.announcing(ctx, account))
		return err
	})
	if err != nil {
		return fmt.Errorf("the rewind is not finished, and may be run again: %w", err)
	}
	a.Printf("To undo this, rewind with --to %s", outcome.Began.UTC().Format(time.RFC3339Nano))
	return a.reportOutcome(fmt.Sprintf("Rewound %q", c.Tenant), outcome)
}

func (c *tenantRewindCommand) show(a *app, plan *tenant.Rewind) error {
	shown := plan.Differences
	if !c.DryRun {
		shown = shown[:min(len(shown), shownDifferences)]
	}
	table := a.Table("ACTION", "TYPE", "ID", "FIELDS")
	for _, d := range shown {
		table.Row(d.Action, d.Type, d.ID, terminal.Clip(strings.Join(d.Fields, ", "), 80))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	if len(shown) < len(plan.Differences) {
		a.Printf("There are %d more, which --dry-run lists.", len(plan.Differences)-len(shown))
	}
	a.Printf("Items to revert: %d, to undelete: %d, to delete: %d.", plan.Count(tenant.Revert), plan.Count(tenant.Undelete), plan.Count(tenant.Delete))
	if skipped := plan.Count(tenant.Skip); skipped > 0 {
		a.Printf("Items to skip: %d. The application has written them itself since, so history lacks what they were.", skipped)
	}
	if plan.Interrupted {
		a.Printf("An earlier import or rewind was interrupted. The pictures of the items that it wrote are counted first.")
	}
	return nil
}
