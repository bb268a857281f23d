package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
)

type contentPatchCommand struct {
	itemArgs
	Set      *string  `env:"-" placeholder:"JSON" help:"An object with the new values of fields."`
	Unset    []string `env:"-" sep:"none" placeholder:"FIELD" help:"A field to remove. Repeat it for several."`
	IfMatch  *string  `loud:"" placeholder:"ETAG" help:"Patch only if the item still has this ETag."`
	Overflow bool     `env:"-" help:"Allow fields that no column can hold, by their length or their name."`
	Actor    string   `placeholder:"NAME" help:"Who patches it, for the item's history."`
	sendFlags
	jsonFlag
}

func (*contentPatchCommand) Help() string {
	return `It sends a content.patch job, and waits for a worker to apply it. The other fields stay as they are.

Example:

	stoker content patch north_gallery Artwork sun-1 --set '{"year": 2025}' --unset draft`
}

func (c *contentPatchCommand) Run(ctx context.Context, a *app) error {
	patch := jobs.Patch{Item: c.item(), Unset: c.Unset, IfMatch: c.IfMatch, Overflow: c.Overflow}
	if c.Set == nil && len(c.Unset) == 0 {
		return usagef("give --set, --unset or both")
	}
	if c.Set != nil {
		if err := json.Unmarshal([]byte(*c.Set), &patch.Set, wire.Lenient()); err != nil {
			return usagef(`--set must be a JSON object, such as '{"year": 2025}': %v`, err)
		}
	}
	result, err := c.send(ctx, a, patch, jobs.WithActor(c.Actor))
	if err != nil {
		return err
	}
	if result.Outcome == jobs.Superseded {
		return errors.New("a later change to the item won over the patch; see `stoker content history`")
	}
	return a.result(c.JSON, result, fmt.Sprintf("Patched the %s %q of %s.", c.Type, c.ID, c.Tenant))
}
