package worker

import (
	"context"
	"errors"
	"slices"

	"github.com/stokerhq/stoker/internal/parallel"
	"github.com/stokerhq/stoker/internal/waiting"
	"github.com/stokerhq/stoker/jobs"
)

// errCancelled ends a job with no dead letter, since someone asked for it.
var errCancelled = &finalError{reason: jobs.Cancelled, refusal: true, noLetter: true, cause: errors.New("the job was cancelled while it waited")}

// cancellable reports whether t may have waited. Other jobs run at once, and pay for no look at the ledger.
func (t *task) cancellable() bool {
	return t.Requeued || t.scheduled() || t.inChain()
}

// startUnlessCancelled ends the tasks that were cancelled, and makes it too late to cancel the others.
func (w *Worker) startUnlessCancelled(ctx context.Context, tasks []*task) error {
	var starting []*task
	for _, t := range tasks {
		if t.Err == nil && !t.appliedBefore && t.cancellable() {
			starting = append(starting, t)
		}
	}
	if len(starting) == 0 {
		return nil
	}
	fates, err := w.waiting.Start(ctx, starting[0].lane.Tenant, idsOf(starting)...)
	if err != nil {
		return err
	}
	for _, t := range starting {
		if fates[t.ID] != waiting.Cancelled {
			continue
		}
		t.Err = errCancelled
		if err := w.keepCancelled(ctx, t); err != nil {
			t.Err = awaitStorage(err) // The other jobs need no blob, and go on.
		}
	}
	return nil
}

// keepCancelled must succeed before a task ends as cancelled.
func (w *Worker) keepCancelled(ctx context.Context, t *task) error {
	return w.waiting.KeepCancelled(ctx, t.lane.Tenant, t.ID, t.envelope.Body)
}

// endCancelledEarly spares the store the jobs that a cancellation has just taken
// out of it. A task that it leaves is looked at again by [Worker.unparkCancelled].
func (w *Worker) endCancelledEarly(ctx context.Context, tasks []*task) {
	// An earlier try may have stored its job again, and that job's rows must then be removed.
	returned := slices.DeleteFunc(slices.Clone(tasks), func(t *task) bool { return !t.Requeued || t.mayHaveRun() || !t.held() })
	if len(returned) == 0 {
		return
	}
	cancelled, err := w.findCancelled(ctx, returned)
	if err != nil {
		return
	}
	for _, t := range cancelled {
		t.Err = errCancelled
	}
}

// held reports whether t waits for its time or behind a pause.
func (t *task) held() bool {
	wait, ok := errors.AsType[*postponement](t.Err)
	return ok && (wait.cause == waitScheduled || wait.cause == waitPaused)
}

// unparkCancelled ends the tasks that were cancelled before they were stored. It
// must follow the storing: a later cancellation then finds the job in the store.
func (w *Worker) unparkCancelled(ctx context.Context, tasks []*task, stored []*waiting.Job) error {
	cancelled, err := w.findCancelled(ctx, tasks)
	if err != nil {
		return err
	}
	unwanted := make([]*waiting.Job, len(cancelled))
	for i, t := range cancelled {
		unwanted[i] = stored[slices.Index(tasks, t)]
	}
	if err := w.waiting.Remove(ctx, unwanted...); err != nil {
		return err
	}
	for _, t := range cancelled {
		t.Err = errCancelled
	}
	return nil
}

// findCancelled returns those of a tenant's tasks that were cancelled, once their copies are kept.
func (w *Worker) findCancelled(ctx context.Context, tasks []*task) ([]*task, error) {
	fates, err := w.waiting.Fates(ctx, tasks[0].lane.Tenant, idsOf(tasks)...)
	if err != nil {
		return nil, err
	}
	cancelled := slices.DeleteFunc(slices.Clone(tasks), func(t *task) bool { return fates[t.ID] != waiting.Cancelled })
	const copiesAtOnce = 16
	err = parallel.Each(ctx, copiesAtOnce, len(cancelled), func(ctx context.Context, i int) error {
		return w.keepCancelled(ctx, cancelled[i])
	})
	return cancelled, err
}

func idsOf(tasks []*task) []string {
	ids := make([]string, len(tasks))
	for i, t := range tasks {
		ids[i] = t.ID
	}
	return ids
}
