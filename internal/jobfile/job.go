package jobfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stokerhq/stoker/internal/jobtype"
	"github.com/stokerhq/stoker/internal/result"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
)

// Job is a valid job, ready to send.
type Job struct {
	Line    int
	Type    string
	Receipt jobs.Receipt
	Body    []byte

	// Links are the jobs that follow it, whose bodies are part of its own.
	Links []Job
}

// Preparer completes and checks jobs. Its zero value knows no job type.
type Preparer struct {
	Catalog jobtype.Catalog

	// OwnTypes are let through with only their envelopes checked.
	OwnTypes []string

	// Queue is where the jobs will be sent.
	Queue string

	// Reply has every job's outcome stored.
	Reply bool

	// RunAt, if set, is given to the jobs that have none.
	RunAt time.Time

	// Key, if set, gives the ids and times. Otherwise they are new.
	Key *Key

	clock wire.Clock
}

// Prepare gives a value the id and the time that it lacks, and keeps all else.
// It fails with a [*LineError] if a worker would not take the job.
func (p *Preparer) Prepare(value Value) (Job, error) {
	job, err := p.prepare(value)
	if err != nil {
		return Job{}, &LineError{value.Line, err}
	}
	return job, nil
}

func (p *Preparer) prepare(value Value) (Job, error) {
	if value.JSON.Kind() != '{' {
		return Job{}, fmt.Errorf(`a job must be an object with a "type", not %.40s`, []byte(value.JSON))
	}
	if err := value.JSON.Compact(wire.Lenient()); err != nil {
		return Job{}, err
	}
	pack, err := wire.Unpack(value.JSON)
	if err != nil {
		return Job{}, err
	}
	e := pack[0]
	given := *pack[0]
	if p.Key != nil {
		e.ID = cmp.Or(e.ID, p.Key.id(value))
		e.Time = cmp.Or(e.Time, p.Key.time(value))
	}
	p.clock.Complete(e)
	var added []wire.Member
	if given.ID == "" {
		added = append(added, wire.Member{Name: "id", Value: e.ID})
	}
	if given.Time.IsZero() {
		added = append(added, wire.Member{Name: "time", Value: e.Time})
	}
	if given.RunAt.IsZero() && !p.RunAt.IsZero() {
		e.RunAt = p.RunAt
		added = append(added, wire.Member{Name: "runAt", Value: e.RunAt})
	}
	if p.Reply && !given.Reply {
		added = append(added, wire.Member{Name: "reply", Value: true})
	}

	var chain []Job
	for n, job := range e.Chain() {
		tenant, err := p.check(job)
		if err != nil && n > 0 {
			return Job{}, fmt.Errorf(`link %d of "then": %w`, n, err)
		}
		if err != nil {
			return Job{}, err
		}
		receipt := jobs.Receipt{Tenant: tenant, ID: job.ID}
		if p.Reply {
			receipt.Fingerprint = result.Fingerprint(p.Queue, job.Type, job.Data)
		}
		chain = append(chain, Job{Line: value.Line, Type: job.Type, Receipt: receipt})
	}
	if err := e.CheckWait(time.Now()); err != nil {
		return Job{}, err
	}
	first := chain[0]
	first.Links = chain[1:]
	first.Body = wire.WithMembers(value.JSON, added...)
	if len(first.Body) > wire.MaxPayload {
		return Job{}, errTooLarge
	}
	return first, nil
}

// check returns the tenant under which a worker files the job's outcome.
func (p *Preparer) check(e *wire.Envelope) (tenant string, err error) {
	args, err := p.Catalog.Decode(e)
	unknown := errors.Is(err, jobtype.ErrUnknownType)
	switch {
	case err == nil:
		return jobs.LaneOf(args).Tenant, nil
	case unknown && slices.Contains(p.OwnTypes, e.Type):
		return jobtype.TenantOf(e), nil
	case unknown:
		return "", fmt.Errorf("the job type %.100q is unknown; if it is one of your own, name it with --allow-type", e.Type)
	case e.Type != "":
		return "", fmt.Errorf("%.100s: %w", e.Type, err)
	}
	return "", err
}
