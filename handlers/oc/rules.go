package oc

import (
	"errors"
	"slices"

	"github.com/stokerhq/stoker/jobs"
)

type action int

const (
	reserve action = iota
	commit
	abort
	add
)

// request is a valid reserve, commit, abort or add, and what became of it.
type request struct {
	action action
	jobs.Component
	token       string
	publication jobs.Publication // in milliseconds

	verdict
	etag string
}

type verdict struct {
	err error

	// moot means that err is no failure: something later has had its way.
	moot bool

	// early means that the commit's reserve may still come.
	early bool
}

func requestOf(args jobs.Args) *request {
	switch a := args.(type) {
	case jobs.OCReserve:
		return &request{action: reserve, Component: a.Component, token: a.Token, publication: a.InMilliseconds()}
	case jobs.OCCommit:
		return &request{action: commit, Component: a.Component, token: a.Token}
	case jobs.OCAbort:
		return &request{action: abort, Component: a.Component, token: a.Token}
	default:
		added := args.(jobs.OCAdd)
		return &request{action: add, Component: added.Component, publication: added.InMilliseconds()}
	}
}

func (r *request) claim() claim { return claim{r.Version, r.token} }

// shows reports whether r has made a version visible, now or on an earlier try.
func (r *request) shows() bool { return r.err == nil && (r.action == commit || r.action == add) }

// facts are what the rules need to know beside the row.
type facts struct {
	moment
	aborted map[claim]bool

	// files has the versions whose files were looked at. It is nil if they cannot be.
	files map[string]upload
}

// errUnchecked asks for the version's files to be looked at, and the rules run again.
var errUnchecked = errors.New("the files have not been checked")

// play gives each of one version's requests its verdict, in order, and returns
// the row that they leave.
func (f facts) play(e entry, requests []*request) entry {
	for i, r := range requests {
		aborts := func(other *request) bool { return other.action == abort && other.token == r.token }
		aborted := f.aborted[r.claim()] || slices.ContainsFunc(requests[:i+1], aborts)
		if aborted && e.heldBy(r.token) { // also where r is that abort
			e = nil
		}
		switch r.action {
		case reserve:
			e, r.verdict = f.reserve(e, r, aborted)
			// What is in its way may have come after its own abort, on an earlier try.
			r.moot = r.moot || r.err != nil && slices.ContainsFunc(requests[i:], aborts)
		case commit:
			e, r.verdict = f.commit(e, r, aborted)
		case add:
			e, r.verdict = f.add(e, r)
		case abort:
			r.verdict = verdict{}
			if e.committed() {
				r.verdict = verdict{err: taken(e, r), moot: true}
			}
		}
	}
	return e
}

func (f facts) reserve(e entry, r *request, aborted bool) (entry, verdict) {
	switch {
	case e.heldBy(r.token) || e.committedBy(r.token):
		return e, verdict{}
	case aborted:
		return e, spent(r)
	case e.vacant(f.moment):
		return newEntry(f.now).with(r.publication).reserve(r.token), verdict{}
	}
	return e, verdict{err: taken(e, r)}
}

func (f facts) commit(e entry, r *request, aborted bool) (entry, verdict) {
	switch {
	case e.committedBy(r.token):
		return e, verdict{}
	case aborted:
		return e, verdict{err: ErrNoReservation.because("the reservation of %s was aborted; reserve it with a new token", label(r.Component))}
	case !e.heldBy(r.token) && e.vacant(f.moment):
		return e, verdict{err: ErrNoReservation.because("this token holds no reservation of %s; reserve it first", label(r.Component)), early: true}
	case !e.heldBy(r.token):
		return e, verdict{err: taken(e, r)}
	}
	switch u, checked := f.files[r.Version]; {
	case f.files != nil && !checked:
		return e, verdict{err: errUnchecked}
	case u.flaw != nil:
		return e, verdict{err: ErrIncomplete.because("%s is incomplete: %v; upload the rest and commit again, or abort", label(r.Component), u.flaw)}
	}
	return e.commit(f.now), verdict{}
}

func (f facts) add(e entry, r *request) (entry, verdict) {
	switch {
	case e == nil:
		return newEntry(f.now).with(r.publication).commit(f.now), verdict{}
	case e.stale(f.moment):
		return e.commit(f.now).with(r.publication), verdict{}
	case e.committed() && samePublication(e.publication(), r.publication):
		return e, verdict{}
	}
	return e, verdict{err: taken(e, r)}
}

func taken(e entry, r *request) error {
	if e.publishing() {
		return ErrInProgress.because("another publisher has reserved %s; wait for it to end, or publish a new version", label(r.Component))
	}
	return ErrAlreadyExists.because("%s already exists; publish a new version", label(r.Component))
}

func spent(r *request) verdict {
	return verdict{err: ErrAborted.because("this token's publish of %s was aborted; reserve it with a new token", label(r.Component)), moot: true}
}

func label(c jobs.Component) string { return c.Name + "@" + c.Version }
