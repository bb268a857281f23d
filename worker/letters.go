package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stokerhq/stoker/internal/dead"
	"github.com/stokerhq/stoker/internal/event"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
)

// storeLetters makes dead letters of tasks that share a lane, and announces them.
func (w *Worker) storeLetters(ctx context.Context, tasks []*task) {
	letters := make([]*dead.Letter, len(tasks))
	for i, t := range tasks {
		letters[i] = t.asLetter()
	}
	if err := w.putAndAnnounce(ctx, letters); err != nil {
		w.postponeUnrecorded(tasks, err)
	}
}

func (t *task) asLetter() *dead.Letter {
	r, _ := t.result()
	letter := &dead.Letter{
		ID: t.ID, Tenant: t.lane.Tenant, Type: t.envelope.Type, Actor: t.Actor, Reason: r.Code, Error: r.Error,
		Queue: t.message.source.queue.Name, Body: string(t.envelope.Body), Version: t.Version,
	}
	if errors.Is(t.Err, errMadeBeforeErasure) {
		letter.DropData()
	}
	return letter
}

// putAndAnnounce cannot count on a redelivery to make up for a crash between its
// two steps, since the job may not die again. So a [deathNotice] stands by.
func (w *Worker) putAndAnnounce(ctx context.Context, letters []*dead.Letter) error {
	announced := slices.DeleteFunc(slices.Clone(letters), func(l *dead.Letter) bool { return !w.announces(l) })
	if len(announced) == 0 {
		return w.dead.Put(ctx, letters...)
	}
	notice := deathNotice{Tenant: announced[0].Tenant}
	for _, l := range announced {
		notice.Letters = append(notice.Letters, dead.KeyOf(l))
	}
	return event.WithStandbyIn(ctx, w.cfg.Account, w.deliveries.source.queue.Name, []jobs.Args{notice}, func() error {
		if err := w.dead.Put(ctx, letters...); err != nil {
			return err
		}
		return w.announceDeaths(ctx, announced)
	})
}

// announces reports whether a letter gets an event. That of a delivery does not,
// since its event would go to the receiver that is failing.
func (w *Worker) announces(l *dead.Letter) bool {
	if w.deliveries == nil || !w.deliveries.outbox.Wants(event.JobDead) {
		return false
	}
	return l.Type != (event.Delivery{}).Kind() && l.Queue != w.deliveries.source.queue.Name
}

// deathNotice is the job that announces those of a tenant's dead letters that exist.
type deathNotice struct {
	Tenant string `json:"tenant,omitempty"`

	// Letters are their keys.
	Letters []string `json:"letters"`
}

// Kind is part of [jobs.Args].
func (deathNotice) Kind() string { return "events.dead" }

// A letter that is missing may still be on its way, so a notice looks for it
// again. Its patience outlasts the 30 seconds that Azure allows a write.
const (
	noticeInterval = 10 * time.Second
	noticePatience = time.Minute
)

func (w *Worker) giveNotice(ctx context.Context, job Job, notice deathNotice) error {
	letters, err := w.dead.Find(ctx, notice.Tenant, notice.Letters)
	if err != nil {
		return err
	}
	if err := w.announceDeaths(ctx, letters); err != nil {
		return err
	}
	if len(letters) < len(notice.Letters) && time.Since(job.Version.Time()) < noticePatience {
		return Later(noticeInterval)
	}
	return nil
}

// announceDeaths announces letters that have been stored.
func (w *Worker) announceDeaths(ctx context.Context, letters []*dead.Letter) error {
	events := make([]Event, len(letters))
	for i, l := range letters {
		data := map[string]string{"tenant": l.Tenant, "type": clipped(l.Type), "job": clipped(l.ID), "reason": clipped(l.Reason)}
		events[i] = Event{Type: event.JobDead, Tenant: l.Tenant, Key: event.Key(l.Key, l.Reason), Data: data}
	}
	return w.deliveries.outbox.Announce(ctx, events)
}

// clipped bounds a text from an invalid job, which may be megabytes long.
func clipped(text string) string { return fmt.Sprintf("%.*s", wire.MaxIDLength, text) }
