package migrate

import (
	"context"
	"iter"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/stokerhq/stoker/internal/collection"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
)

// Outcome is what became of an item.
type Outcome string

// The outcomes that an [Event] can have.
const (
	Changed   Outcome = "changed"
	Deleted   Outcome = "deleted"
	Created   Outcome = "created"
	Unchanged Outcome = "unchanged"
	Failed    Outcome = "failed"
	Kept      Outcome = "kept" // Undo had to leave the item as it is.
)

// restored is only counted. Undo has put the item back or, if the run created it, removed it.
const restored Outcome = "restored"

// Counts says how many items have had each [Outcome], and how many undo has restored.
type Counts struct {
	Changed   int `json:"changed"`
	Deleted   int `json:"deleted"`
	Created   int `json:"created"`
	Unchanged int `json:"unchanged"`
	Failed    int `json:"failed"`
	Restored  int `json:"restored"`
	Kept      int `json:"kept"`
}

// Seen returns how many items the script has dealt with.
func (c Counts) Seen() int { return c.Changed + c.Deleted + c.Unchanged + c.Failed }

func (c Counts) byOutcome() map[Outcome]int {
	return map[Outcome]int{
		Changed: c.Changed, Deleted: c.Deleted, Created: c.Created, Unchanged: c.Unchanged,
		Failed: c.Failed, restored: c.Restored, Kept: c.Kept,
	}
}

func (c Counts) plus(d Counts) Counts {
	return Counts{
		c.Changed + d.Changed, c.Deleted + d.Deleted, c.Created + d.Created, c.Unchanged + d.Unchanged,
		c.Failed + d.Failed, c.Restored + d.Restored, c.Kept + d.Kept,
	}
}

func (c *Counts) add(a attempt) {
	c.Created += len(a.Created)
	if a.Source.Delete {
		c.Deleted++
	} else {
		c.Changed++
	}
}

// Event is one line of a run's log. A restored item has none, and
// an unchanged item has one only if the script printed something for it.
type Event struct {
	Outcome   Outcome `json:"outcome"`
	jobs.Item `json:",inline"`

	// Before and After are the fields. Before is nil for a created item, and After for a deleted one.
	Before map[string]jsontext.Value `json:"before,omitzero"`
	After  map[string]jsontext.Value `json:"after,omitzero"`

	// Error is why the item failed or was kept.
	Error string `json:"error,omitempty"`

	// Console is what the script printed for the item, line by line.
	Console []string `json:"console,omitempty"`
}

func (c change) event(tenant string, outcome Outcome) Event {
	e := Event{Outcome: outcome, Item: jobs.Item{Tenant: tenant, Type: c.Type, ID: c.ID}}
	if c.Before != nil {
		e.Before = collection.Fields(&storage.Row{Props: c.Before.Props})
	}
	if c.Delete {
		e.Outcome = Deleted
	} else {
		e.After = collection.Fields(&storage.Row{Props: c.Stamp.Seal("", "", c.Fields)})
	}
	return e
}

func (p chunk) events(tenant string) (events []Event) {
	for _, a := range p.applied {
		event := a.Source.event(tenant, Changed)
		event.Console = a.Console
		events = append(events, event)
		for _, c := range a.Created {
			events = append(events, c.event(tenant, Created))
		}
	}
	for _, c := range p.shared {
		events = append(events, c.event(tenant, Created))
	}
	return append(events, p.log...)
}

// Log yields what a run has done so far, tenant by tenant. It stops after an error.
func (s *Store) Log(ctx context.Context, id string) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		if err := s.log(ctx, id, func(e Event) bool { return yield(e, nil) }); err != nil {
			yield(Event{}, err)
		}
	}
}

func (s *Store) log(ctx context.Context, id string, yield func(Event) bool) error {
	r, err := s.find(ctx, id)
	if err != nil {
		return err
	}
	tenants, err := s.tenants(ctx, r)
	if err != nil {
		return err
	}
	for _, tenant := range tenants {
		for n := 0; ; {
			p, err := s.journal(id, tenant).chunk(ctx, n)
			if err != nil {
				return err
			}
			if p == nil {
				break
			}
			for _, event := range p.events(tenant) {
				triedAgain := event.Outcome == Kept && p.next.UndoRepeat < r.UndoRepeat
				if !triedAgain && !yield(event) {
					return nil
				}
			}
			n = p.next.Blobs
		}
	}
	return nil
}
