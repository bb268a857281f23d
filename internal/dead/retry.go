package dead

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/internal/messaging"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
)

// send puts the letters' jobs on their queues, in the order of the jobs, and
// returns the letters that it sent.
func (r *bulkRun) send(ctx context.Context, letters []*Letter) (sent []*Letter, err error) {
	slices.SortFunc(letters, func(a, b *Letter) int { return asSent(a.Version).Compare(asSent(b.Version)) })
	var newTimes map[string]time.Time
	if r.request.Action.restamps() {
		newTimes, err = r.claimTimes(ctx, letters)
		if err != nil {
			return nil, err
		}
	}

	waiting := map[string][]*Letter{} // by queue
	bodies := map[string][][]byte{}
	reports := map[string][]string{}
	reportsLeft := r.request.Reports - len(r.tally.Reports)
	for _, l := range letters {
		queue := cmp.Or(r.request.Queue, l.Queue, jobs.DefaultQueue)
		err := r.Load(ctx, l)
		body := []byte(l.Body)
		isJob := l.holdsOneJob()
		switch {
		case err != nil:
		case l.Reason == Erased && l.Body == droppedBody:
			err = errWithoutData
		case !isJob:
			err = r.sendMessage(ctx, queue, l.Body)
		case body[0] == '{':
			body, err = r.amend(l, newTimes[l.Key])
		}
		if err == nil && isJob && reportsLeft > 0 {
			// A job that cannot be amended is sent as it is, and leaves no report.
			asking, amendErr := wire.Amend(body, map[string]any{wire.ReportKey: l.reportName()})
			if amendErr == nil {
				body = asking
				reports[queue] = append(reports[queue], l.reportName())
				reportsLeft--
			}
		}
		switch {
		case err != nil:
			if err := r.keep(ctx, err, l); err != nil {
				return nil, err
			}
		case isJob:
			waiting[queue] = append(waiting[queue], l)
			bodies[queue] = append(bodies[queue], body)
		default:
			sent = append(sent, l)
		}
	}

	for queue, letters := range waiting {
		err := jobs.NewProducer(r.account, queue).Post(ctx, bodies[queue]...)
		if err == nil {
			sent = append(sent, letters...)
			r.tally.Reports = append(r.tally.Reports, reports[queue]...)
			if !slices.Contains(r.tally.Queues, queue) {
				r.tally.Queues = append(r.tally.Queues, queue)
			}
			continue
		}
		if err := r.keep(ctx, err, letters...); err != nil {
			return nil, err
		}
	}
	return sent, nil
}

// amend returns a letter's job as the action sends it.
func (r *bulkRun) amend(l *Letter, newTime time.Time) (body []byte, err error) {
	body = []byte(l.Body)
	if r.request.Action == Overwrite && slices.Contains(editTypes, l.Type) {
		body, err = withoutConditions(body)
	}
	switch {
	case err != nil:
		return nil, err
	case r.request.Action.restamps():
		return wire.Restamp(body, l.nextID(), newTime)
	case l.Reason == FutureTime:
		return wire.Restamp(body, l.ID, l.queuedAt())
	}
	return body, nil
}

// claimTimes returns the time of each letter's restamped job, by the letter's key.
//
// The first time that a letter is given is stored before its job is sent, and
// used again if the letter is restamped again. With a later time, a second copy
// of the job would win over the edits that were made after the first.
func (r *bulkRun) claimTimes(ctx context.Context, letters []*Letter) (map[string]time.Time, error) {
	const property = "time"
	times := map[string]time.Time{}
	keys := make([]string, len(letters))
	for i, l := range letters {
		stamped := wire.Envelope{ID: l.nextID()}
		r.clock.Complete(&stamped)
		times[l.Key] = stamped.Time
		keys[i] = l.Key
	}
	view := ledger.Restamps.In(r.account).View()
	view.Assume(keys...)
	err := view.UpdateEach(ctx, keys, func(key string, row *storage.Row) storage.Write {
		if row != nil {
			times[key] = row.Props.Time(property)
			return storage.Write{}
		}
		props := storage.Props{}
		props.SetTime(property, times[key])
		return storage.Insert(key, props)
	})
	return times, err
}

// sendMessage sends the text of a whole message as it was.
func (s *Store) sendMessage(ctx context.Context, queue, text string) error {
	m, _ := wire.ParseMessage(text) // Text that is unreadable names no payload.
	if err := m.Keep(ctx, s.account); err != nil {
		return err
	}
	return messaging.Open(s.account, queue).Send(ctx, text, 0)
}

// holdsOneJob reports whether the body is one job, and not the text of a whole message.
func (l *Letter) holdsOneJob() bool {
	pack, err := wire.Unpack([]byte(l.Body))
	return l.Reason != Unreadable && l.Reason != PayloadMissing && err == nil && len(pack) == 1
}
