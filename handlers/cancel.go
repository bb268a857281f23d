package handlers

import (
	"context"

	"github.com/stokerhq/stoker/internal/waiting"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/worker"
)

// registerCancel has w run job.cancel, which belongs to no module.
func registerCancel(w *worker.Worker) {
	store := waiting.New(w.Config().Account)
	w.HandleBatch(func(ctx context.Context, batch []worker.Job) ([]worker.Outcome, error) {
		ids := make([]string, len(batch))
		for i, job := range batch {
			ids[i] = job.Args.(jobs.Cancel).Job
		}
		cancellations, err := store.CancelAll(ctx, jobs.LaneOf(batch[0].Args).Tenant, ids)
		if err != nil {
			return nil, err
		}
		outcomes := make([]worker.Outcome, len(batch))
		for i, id := range ids {
			if cancellations[id].TooLate {
				outcomes[i].Err = worker.Refuse(jobs.TooLate, "the job %q has already started, and cannot be cancelled", id)
			}
		}
		return outcomes, nil
	}, jobs.TypeOf[jobs.Cancel]())
}
