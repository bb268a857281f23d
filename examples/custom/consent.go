package main

import (
	"context"
	"fmt"
	"net/mail"
	"strings"

	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/worker"
)

const subscribersTable = "Subscribers"

// Consent records whether a reader wants a tenant's newsletter.
type Consent struct {
	Tenant     string `json:"tenant"`
	Email      string `json:"email"`
	Subscribed bool   `json:"subscribed"`
}

// Kind is the job's type on the wire.
func (Consent) Kind() string { return "newsletter.consent" }

// Stamped requires an id and a time, by which a reader's choices are ordered.
func (Consent) Stamped() {}

// Lane gives each tenant its turn, and runs one reader's jobs one at a time.
func (c Consent) Lane() jobs.Lane { return jobs.Lane{Tenant: c.Tenant, Key: c.key()} }

// Validate keeps a bad job from being sent, or run.
func (c Consent) Validate() error {
	if _, err := mail.ParseAddress(c.Email); err != nil {
		return fmt.Errorf("email %.100q is not an address: %w", c.Email, err)
	}
	return jobs.CheckTenant(c.Tenant)
}

// key is a digest, since an address may hold characters that a RowKey cannot.
func (c Consent) key() string { return storage.Digest(strings.ToLower(c.Email)) }

type newsletter struct {
	subscribers *storage.Table
}

func register(w *worker.Worker) {
	n := newsletter{w.Config().Account.Table(subscribersTable)}
	w.Need(storage.Tables(subscribersTable))
	worker.Handle(w, n.record)
}

// record stores a choice unless the row holds the same or a later one, so a
// late or repeated "yes" cannot undo a "no". The view writes under the row's
// ETag, and decides again if another replica wrote first.
func (n newsletter) record(ctx context.Context, job worker.Job, c Consent) error {
	view := n.subscribers.Partition(c.Tenant).View()
	err := view.UpdateEach(ctx, []string{c.key()}, func(key string, row *storage.Row) storage.Write {
		if row != nil && !job.Version.After(versionOf(row)) {
			return storage.Write{}
		}
		props := storage.Props{
			"email": storage.String(c.Email), "subscribed": storage.Bool(c.Subscribed),
			"job": storage.String(job.ID), "place": storage.Int(int64(job.Version.Place)),
		}
		props.SetTime("time", job.Version.Time())
		return storage.Put(key, row, props)
	})
	if rejected := view.Rejected(c.key()); rejected != nil {
		return worker.Invalid(rejected)
	}
	return err
}

func versionOf(row *storage.Row) jobs.Version {
	return jobs.Version{Nanos: row.Props.Time("time").UnixNano(), Place: int(row.Props.Int("place")), ID: row.Props["job"].Text()}
}
