package worker

import (
	"context"
	"errors"
	"time"

	"github.com/stokerhq/stoker/internal/waiting"
)

// parkRetryDelay is how long a scheduled job stays in its queue after it could not be stored.
const parkRetryDelay = 10 * time.Second

// park stores the tasks that have long to wait, so that their messages can be
// deleted. If it cannot, they wait in their queue like those with a short delay.
func (w *Worker) park(ctx context.Context, tasks []*task) {
	w.endCancelledEarly(ctx, tasks)
	var parking []*task
	var stored []*waiting.Job
	for _, t := range tasks {
		j := t.asWaiting(w.shortestPark(t))
		if j != nil {
			parking = append(parking, t)
			stored = append(stored, j)
		}
	}
	if len(parking) == 0 {
		return
	}
	err := w.waiting.Put(ctx, stored...)
	if err == nil {
		err = w.unparkCancelled(ctx, parking, stored)
	}
	if err != nil {
		w.log.Warn("cannot store jobs that have long to wait; they will wait in their queue", "tenant", tasks[0].lane.Tenant, "jobs", len(parking), "error", err)
		retryParkingSoon(parking)
		return
	}
	for i, t := range parking {
		if errors.Is(t.Err, errCancelled) {
			continue
		}
		t.parked = true
		w.metrics.parked.Inc()
		dueBeforeNextPoll := stored[i].Pause == "" && time.Until(stored[i].Due) < waiting.PollInterval+waiting.Lead
		if dueBeforeNextPoll {
			signal(t.message.source.pollWaiting)
		}
	}
}

// retryParkingSoon brings scheduled tasks back for another try at storing them.
// Hidden until its runAt, a message would keep a scaler's replicas running for
// days, and its job would be in no list. A job that comes back early does not run.
func retryParkingSoon(tasks []*task) {
	for _, t := range tasks {
		wait, _ := errors.AsType[*postponement](t.Err)
		if wait.cause == waitScheduled {
			t.Err = &postponement{cause: waitScheduled, delay: min(wait.delay, parkRetryDelay)}
		}
	}
}

// asWaiting returns t as it is stored, or nil if it is not to be parked.
func (t *task) asWaiting(shortestWait time.Duration) *waiting.Job {
	wait, ok := errors.AsType[*postponement](t.Err)
	if !ok {
		return nil
	}
	var due time.Time
	switch {
	case wait.cause == waitPaused && t.timed():
		due = t.Version.Time()
	case wait.cause == waitPaused:
		due = t.queued()
	case wait.cause == waitScheduled && wait.delay > waiting.Lead:
		due = t.envelope.RunAt
	case wait.delay >= shortestWait:
		due = time.Now().Add(wait.delay)
	default:
		return nil
	}
	return &waiting.Job{
		Queue:  t.message.source.queue.Name,
		Tenant: t.lane.Tenant,
		Type:   t.envelope.Type,
		Origin: t.origin,
		Due:    due,
		Pause:  wait.pause,
		Cause:  wait.cause,
		Tries:  t.tries,
		Body:   t.envelope.Body,
	}
}
