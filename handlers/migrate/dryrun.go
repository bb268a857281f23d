package migrate

import (
	"context"
	"time"

	"github.com/stokerhq/stoker/internal/sleep"
)

// DryRun shows what a run would do to the rows as they are now. It runs the
// script in this program and writes nothing, so it needs no worker. Like a run, it
// stops early if nearly every item fails. It then reports that it is not complete.
func (s *Store) DryRun(ctx context.Context, script *Script, tenants []string, show func(chunk []Event, soFar Counts) error) (total Counts, complete bool, err error) {
	tenants, err = checkTenants(script, tenants)
	if err != nil {
		return total, false, err
	}
	h := newHandler(s.account, nil)
	defer h.pool.Close()
	run := newRecord(script, len(tenants))
	for _, tenant := range tenants {
		at := position{Counts: total}
		planned := idSet{} // It stands for the rows that earlier chunks would have created.
		for at.Phase == migrating {
			if hopeless(total) {
				return total, false, nil
			}
			began := time.Now()
			t := &tenantStep{handler: h, run: &run, tenant: tenant, planned: planned}
			plan, err := t.plan(ctx, script, at)
			if err != nil {
				return total, false, err
			}
			events := pretend(plan).events(tenant)
			at = plan.Next
			total = at.Counts
			if err := show(events, total); err != nil {
				return total, false, err
			}
			if at.Phase != migrating {
				break
			}
			// A dry run cannot see editors, so it always leaves them half of the partition's rate.
			if err := sleep.For(ctx, gentleTime(t.rows)/2-time.Since(began)); err != nil {
				return total, false, err
			}
		}
	}
	return total, true, nil
}

// pretend returns the chunk that would come of a plan if all its writes took effect.
func pretend(plan *journalBlob) chunk {
	for _, a := range plan.Attempts {
		plan.Next.add(a)
	}
	plan.Next.addShared(plan.Shared)
	plan.Next.finishIfDone()
	return chunk{applied: plan.Attempts, shared: plan.Shared, log: plan.Log}
}
