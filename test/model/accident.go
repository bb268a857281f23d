package model

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Accident is a short story of something that people do by mistake. It has items
// of its own, in the partitions of the rest of the history. Its ops are played in
// order, so unlike the rest it has exactly one right end.
type Accident struct {
	Name string
	Ops  []*Op

	// Rows are the fields that its items must hold in the end.
	Rows map[Row]object

	// Race is set in the one story with two right ends. It is a Cancel that is sent
	// just as its job is due. If it wins, there is no row, and each job has the second of its Results.
	Race *Op
}

// The results that an accident's jobs must get: an outcome, and any code.
const (
	applied  = "applied"
	conflict = "refused conflict"
	idReused = "refused id_reused"
)

// story writes the ops of one accident.
type story struct {
	*Accident
	g    *generator
	n    int // chooses the tenant
	item string
}

// stories are the kinds of accident.
func stories() []func(*story) {
	return []func(*story){
		(*story).rowPutBack,
		(*story).mergeBeforeSave,
		(*story).mergeBeforeDelete,
		(*story).oneIDOnTwoItems,
		(*story).oneIDOnTwoSaves,
		(*story).fastClock,
	}
}

// rowPutBack restores a deleted row from a backup, bookkeeping and all. Neither
// repeats of its old jobs nor a repair may remove it.
func (s *story) rowPutBack() {
	s.Name = "a row is put back"
	save := s.job(Save, applied)
	backup := s.action(Backup, save)
	remove := s.job(Delete, applied)
	s.action(PutBack, remove).Source = backup
	s.Ops = append(s.Ops, remove, save)
	s.Rows[save.row()] = save.Fields
}

// mergeBeforeSave keeps both writes, because the merge counts as a later patch.
func (s *story) mergeBeforeSave() {
	s.Name = "the application merges while a save waits"
	first, edit := s.savedAndMerged()
	second := s.job(Save, applied)
	s.Ops = append(s.Ops, first)
	s.Rows[first.row()] = merged(second.Fields, edit.Fields)
}

// mergeBeforeDelete cannot keep both writes, so the delete must be refused.
func (s *story) mergeBeforeDelete() {
	s.Name = "the application merges while a delete waits"
	save, edit := s.savedAndMerged()
	s.job(Delete, conflict)
	s.Ops = append(s.Ops, save)
	s.Rows[save.row()] = merged(save.Fields, edit.Fields)
}

// savedAndMerged has the application merge a field into a row. The story's next
// job is made before that merge, but arrives after it.
func (s *story) savedAndMerged() (save, edit *Op) {
	save = s.job(Save, applied)
	edit = s.action(Edit, save)
	edit.Fields = object{"views": 1.0}
	return save, edit
}

func merged(fields, over object) object {
	fields = maps.Clone(fields)
	maps.Copy(fields, over)
	return fields
}

// oneIDOnTwoItems sends two jobs under one id. They differ in their target, so both apply.
func (s *story) oneIDOnTwoItems() {
	s.Name = "one id is used for two items"
	first := s.job(Save, applied)
	s.item += "-other"
	second := s.job(Save, applied)
	second.SentAs = first.ID
	s.Ops = append(s.Ops, first, second)
	s.Rows[first.row()] = first.Fields
	s.Rows[second.row()] = second.Fields
}

// oneIDOnTwoSaves sends other fields for the same item under the same id.
func (s *story) oneIDOnTwoSaves() {
	s.Name = "one id is used for two saves of an item"
	first := s.job(Save, applied)
	second := s.job(Save, idReused)
	second.SentAs = first.ID
	second.After = first
	s.Ops = append(s.Ops, first)
	s.Rows[first.row()] = first.Fields
}

// fastClock sends a save from a clock that is four minutes fast, and a little
// later one from a right clock. The later save wins, even over a repeat of the first.
func (s *story) fastClock() {
	s.Name = "a sender's clock is fast"
	fast := s.job(Save, applied, "superseded")
	fast.Live = true
	fast.Ahead = 4 * time.Minute
	right := s.job(Save, applied)
	right.Live = true
	right.Gap = Gap{From: fast, Length: 3 * time.Second}
	s.action(Wait, fast)
	s.Ops = append(s.Ops, fast)
	s.Rows[right.row()] = right.Fields
}

// job adds a job that must get one of the given results.
func (s *story) job(kind Kind, results ...string) *Op {
	op := s.add(kind)
	op.Reply = true
	op.Results = results
	if kind == Save {
		op.Fields = object{jobField: op.ID}
	}
	return op
}

// action adds something that the application does once a job has ended.
func (s *story) action(kind Kind, after *Op) *Op {
	op := s.add(kind)
	op.After = after
	return op
}

func (s *story) add(kind Kind) *Op {
	op := s.g.newOp(kind, s.n)
	op.Type = "Page"
	op.Item = s.item
	s.Ops = append(s.Ops, op)
	return op
}

// accidents makes the history's accidents, and spreads the ops of each over a stretch of it.
func (g *generator) accidents() (all []*Accident) {
	kinds, chains, waiting := stories(), chainStories(), waitingStories()
	for n := range g.Accidents + g.Chains + g.Waiting {
		s := &story{Accident: &Accident{Rows: map[Row]object{}}, g: g, n: n, item: fmt.Sprintf("accident-%05d", n)}
		switch {
		case n < g.Accidents:
			kinds[n%len(kinds)](s)
		case n < g.Accidents+g.Chains:
			chains[n%len(chains)](s)
		default:
			waiting[n%len(waiting)](s)
		}
		place := g.rand.IntN(max(g.Jobs-g.Spread, 1))
		for i, op := range s.Ops {
			if op.IsLink {
				continue
			}
			op.Untimed = n >= g.Accidents
			if op != s.Race {
				place += g.rand.IntN(g.Spread/2 + 1)
			}
			if op.After != nil && slices.Index(s.Ops, op) == i {
				place += g.Lag
			}
			g.arrival = append(g.arrival, arrival{place, op})
		}
		all = append(all, s.Accident)
	}
	return all
}

// PlainSaves adds saves that need nothing but the tables and the live queue, one
// for each of n items. Their steps are left to the caller, and end once all are applied.
func (h *History) PlainSaves(n int) (steps []Step) {
	a := &Accident{Name: "another resource is failing", Rows: map[Row]object{}}
	var waits []Step
	for i := range n {
		id := fmt.Sprintf("plain-%d-%d", len(h.Accidents), i)
		save := &Op{
			Kind: Save, ID: id, Live: true, Reply: true, Results: []string{applied},
			Tenant: h.Jobs[i%len(h.Jobs)].Tenant, Type: "Page", Item: id, Fields: object{jobField: id},
		}
		a.Ops = append(a.Ops, save)
		a.Rows[save.row()] = save.Fields
		steps = append(steps, Step{Jobs: []*Op{save}})
		waits = append(waits, Step{Action: &Op{Kind: Wait, After: save}})
	}
	h.Accidents = append(h.Accidents, a)
	return append(steps, waits...)
}

// DeleteAgain is a new delete of an item whose row was left behind.
func DeleteAgain(row Row) Step {
	tenant, itemType, _ := strings.Cut(row.Partition, ":")
	return Step{Jobs: []*Op{{Kind: Delete, ID: "again-" + digest(row.String()), Live: true, Tenant: tenant, Type: itemType, Item: row.Key}}}
}

// reuseID gives a job the id of an earlier one, as an application does that
// names its jobs for the request. With another kind or target, it is another job.
func (g *generator) reuseID(job *Op) {
	if g.Accidents == 0 || job.Reply || job.event() || job.Kind == Trash {
		return
	}
	target := job.subject()
	if job.Kind == Create || job.Kind == Submit {
		target = job.partition()
	}
	target = string(job.Kind) + " " + target
	if g.requestID == "" || g.requestTargets[target] || g.rand.IntN(20) == 0 {
		g.requestID = "request-" + job.ID
		g.requestTargets = map[string]bool{}
	}
	if g.rand.IntN(3) == 0 {
		job.SentAs = g.requestID
		g.requestTargets[target] = true
	}
}
