package cli

import (
	"context"
	"fmt"

	"github.com/stokerhq/stoker/jobs"
)

type formCommand struct {
	Delete formDeleteCommand `cmd:"" help:"Erase one submission for good."`
}

type formDeleteCommand struct {
	Tenant string `arg:"" help:"The tenant."`
	Form   string `arg:"" help:"The form, such as contact."`
	ID     string `arg:"" help:"The submission's RowKey, or the id of the job that submitted it."`
	sendFlags
	jsonFlag
}

func (*formDeleteCommand) Help() string {
	return `It sends a form.delete job, and waits for a worker to apply it. No copy is kept, and a submission that has yet to arrive is never stored.

Example:

	stoker form delete north_gallery contact 6f1c2a9e-3b7d-5c41-8e20-9a4d7b1c5f36`
}

func (c *formDeleteCommand) Run(ctx context.Context, a *app) error {
	erasure := jobs.FormDelete{Tenant: c.Tenant, Form: c.Form, ID: c.ID}
	result, err := c.send(ctx, a, erasure)
	if err != nil {
		return err
	}
	return a.result(c.JSON, result, fmt.Sprintf("The form %s of %s now has no submission %q.", c.Form, c.Tenant, c.ID))
}
