package oc

import (
	"maps"
	"math"
	"strconv"
	"time"

	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
)

// The properties of a row, and the values of its status.
const (
	propStatus  = "status"
	propToken   = "publishToken"
	propDate    = "publishDate"
	propSize    = "templateSize"
	propCreated = "createdAt"
	propUpdated = "updatedAt"

	statusPublishing = "publishing"
	statusCommitted  = "committed"
)

// entry is the properties of a version's row, or nil where it has none. Its
// methods return changed copies.
type entry storage.Props

func entryOf(row *storage.Row) entry {
	if row == nil {
		return nil
	}
	return entry(row.Props)
}

func (e entry) publishing() bool { return e[propStatus].Text() == statusPublishing }
func (e entry) committed() bool  { return e[propStatus].Text() == statusCommitted }
func (e entry) token() string    { return e[propToken].Text() }

func (e entry) heldBy(token string) bool { return e.publishing() && e.token() == token }

func (e entry) committedBy(token string) bool {
	return e.committed() && e[jobs.Bookkeeping] == e.seal(token)
}

// seal remembers whose publish a row is once its token is gone. The adapter
// copies it along, even when it puts another publish in a stale row, so it
// also names the date.
func (e entry) seal(token string) storage.Value {
	return storage.String(storage.Digest(token) + "@" + strconv.FormatInt(e.publication().PublishDate, 10))
}

func (e entry) publication() jobs.Publication {
	return publicationOf(e[propDate].Text(), e[propSize].Text())
}

// updated is zero where the property is no number.
func (e entry) updated() time.Time {
	if ms, ok := number(e[propUpdated].Text()); ok {
		return time.UnixMilli(ms).UTC()
	}
	return time.Time{}
}

// moment is a time, and the age at which a reservation is stale then.
type moment struct {
	now time.Time
	ttl time.Duration
}

// stale agrees with the adapter, to which a reservation with no time never is.
func (e entry) stale(at moment) bool {
	updated := e.updated()
	return e.publishing() && !updated.IsZero() && updated.Before(at.now.Add(-at.ttl))
}

// vacant reports whether a publisher may take the version.
func (e entry) vacant(at moment) bool { return e == nil || e.stale(at) }

func newEntry(now time.Time) entry {
	ms := storage.Int(now.UnixMilli())
	return entry{propCreated: ms, propUpdated: ms}
}

func (e entry) with(p jobs.Publication) entry {
	e = maps.Clone(e)
	e[propDate] = storage.Int(p.PublishDate)
	delete(e, propSize)
	if p.TemplateSize != nil {
		e[propSize] = storage.Int(*p.TemplateSize)
	}
	return e
}

func (e entry) reserve(token string) entry {
	e = maps.Clone(e)
	e[propStatus], e[propToken], e[jobs.Bookkeeping] = storage.String(statusPublishing), storage.String(token), e.seal(token)
	return e
}

func (e entry) commit(now time.Time) entry {
	e = maps.Clone(e)
	if token := e.token(); token != "" {
		e[jobs.Bookkeeping] = e.seal(token)
	}
	delete(e, propToken)
	e[propStatus], e[propUpdated] = storage.String(statusCommitted), storage.Int(now.UnixMilli())
	return e
}

// replace returns the write that makes e of a row as it was read.
func (e entry) replace(version string, old *storage.Row) storage.Write {
	switch {
	case e == nil && old != nil:
		return storage.Delete(old)
	case maps.Equal(e, entryOf(old)):
		return storage.Write{}
	}
	return storage.Put(version, old, storage.Props(e))
}

// publicationOf reads the two numbers of a row or a file. An unknown date is 0.
func publicationOf(date, size string) (p jobs.Publication) {
	p.PublishDate, _ = number(date)
	if n, ok := number(size); ok {
		p.TemplateSize = &n
	}
	return p
}

func samePublication(p, q jobs.Publication) bool {
	if p.TemplateSize == nil || q.TemplateSize == nil {
		return p == q
	}
	return p.PublishDate == q.PublishDate && *p.TemplateSize == *q.TemplateSize
}

// number reads any number that JavaScript holds, less its fraction.
func number(text string) (int64, bool) {
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(f) || math.Abs(f) > 1<<53 {
		return 0, false
	}
	return int64(f), true
}
