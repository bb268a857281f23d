package worker

import (
	"context"
	"time"

	"github.com/stokerhq/stoker/internal/intake"
	"github.com/stokerhq/stoker/internal/result"
	"github.com/stokerhq/stoker/internal/sleep"
	"github.com/stokerhq/stoker/jobs"
)

const (
	// A lane counts as crowded when one batch answers this many requests.
	crowdedRequests = 4

	longestLinger = 200 * time.Millisecond
)

// findSenders notes which tasks have a sender waiting at this replica's
// [jobIntake]. Such a job is run as if it had asked for a reply. Senders are found
// by the job and not by its message, so a job that went back to the queue for a
// moment, or was also sent there, still answers them.
func (w *Worker) findSenders(tasks []*task) {
	if w.intake == nil {
		return
	}
	for _, t := range tasks {
		t.senders = w.intake.senders.Find(t.intakeKey())
		if len(t.senders) > 0 && !t.Reply {
			t.Reply = true
			t.Receipt.Fingerprint = result.Fingerprint(t.message.source.queue.Name, t.envelope.Type, t.envelope.Data)
		}
	}
}

// answerEarly tells senders of the outcomes that need not be stored first. An
// ETag means that the row holds this job's write, so the answer is the same
// whether this is the job's first delivery or a repeat. Any other outcome of a
// repeat may differ from the first, which only storing it reveals.
func answerEarly(tasks []*task) {
	for _, t := range tasks {
		r, ended := t.result()
		if !ended || r.Outcome != jobs.Applied || r.ETag == "" {
			continue
		}
		told := t.senders.Tell(r)
		if told && t.senders.Unnamed() {
			t.Reply = t.envelope.Reply // Nobody can learn the job's id without its outcome, so that need not be stored.
		}
	}
}

// firstResult returns the outcome that stands in the table, or own if the table refused it.
func firstResult(entry *result.Entry, own jobs.Result) jobs.Result {
	if entry.First == nil {
		return own
	}
	return jobs.Result(result.Decode[jobs.Outcome](entry.First))
}

// awaitReturningSenders keeps a crowded lane from starting its next batch for a
// moment. Senders that have just been answered often send again at once. Their
// jobs would narrowly miss that batch, and the lane would settle into running
// twice as many batches, of half the size.
func awaitReturningSenders(ctx context.Context, b *batch) {
	var senders intake.Waiters
	for _, t := range b.tasks {
		senders = append(senders, t.senders...)
	}
	if senders.Requests() >= crowdedRequests {
		_ = sleep.For(ctx, min(time.Since(b.started)/2, longestLinger)) // cut short by a stop
	}
}
