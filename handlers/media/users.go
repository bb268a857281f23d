package media

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stokerhq/stoker/internal/collection"
	"github.com/stokerhq/stoker/worker"
)

// usersNamed is the most items that a refusal names.
const usersNamed = 3

// nameUsers adds some of the items that use a blob to each in_use refusal.
func (d *deletion) nameUsers(ctx context.Context) error {
	refused := slices.DeleteFunc(slices.Clone(d.deletes), func(job deleteJob) bool { return d.decision(job) != refusedInUse })
	if len(refused) == 0 {
		return nil
	}
	users, err := collection.SomeUsers(ctx, d.account, refused[0].args.Tenant, usersNamed, pathsOf(refused)...)
	if err != nil {
		return err
	}
	for _, job := range refused {
		var names []string
		for _, item := range users[job.path] {
			names = append(names, fmt.Sprintf("%.100s %.200q", item.Type, item.ID))
		}
		if len(names) > 0 { // A manual count has no items.
			job.outcome.Err = worker.Refuse(refusedInUse, "%q is in use by %s; remove its uses first, which `stoker media uses` lists", job.path, strings.Join(names, ", "))
		}
	}
	return nil
}
