package model

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The size of each of [Shape.EditSessions].
const (
	sessionWrites = 150
	sessionItems  = 10
)

// editSession is some writes to items that nothing else touches. They arrive from the place start on.
type editSession struct{ writes, items, firstItem, start int }

// Editing makes a history in which saves, patches, deletes and the application's
// merges contend for the same few fields. Every job asks for a reply.
func Editing(seed uint64, writes, items int) *History {
	g := &generator{
		Shape: Shape{Tenants: 2, Packed: 0.8, PackSize: 12},
		rand:  rand.New(rand.NewPCG(seed, 2)), epoch: time.Now().Add(-time.Hour).Truncate(time.Second),
	}
	ops := g.edits(editSession{writes: writes, items: items})
	return &History{Seed: seed, Steps: awaitFirstSaves(g.steps()), Edits: ops}
}

// awaitFirstSaves has each merge wait for the first save of its item that was sent.
// A short history would otherwise be played before the workers had made many rows.
func awaitFirstSaves(steps []Step) (paced []Step) {
	firstSaves := map[Row]*Op{}
	for _, step := range steps {
		for _, op := range step.ops() {
			first := firstSaves[op.row()]
			switch {
			case op.Kind == Save && first == nil:
				firstSaves[op.row()] = op
			case op.Kind == Edit && first != nil:
				paced = append(paced, Step{Action: &Op{Kind: Wait, After: first}})
			}
		}
		paced = append(paced, step)
	}
	return paced
}

func (g *generator) edits(s editSession) (ops []*Op) {
	kinds := slices.Concat(slices.Repeat([]Kind{Patch}, 22), slices.Repeat([]Kind{Save}, 12), slices.Repeat([]Kind{Edit}, 4), []Kind{Delete, Delete})
	for i := range s.writes {
		if i < s.items { // Each item is saved before anything else happens to it.
			op := g.edit(Save, s.firstItem+i)
			ops = append(ops, op)
			g.deliver(op, func() int { return s.start })
			continue
		}
		op := g.edit(pick(g.rand, kinds...), s.firstItem+g.rand.IntN(s.items))
		ops = append(ops, op)
		if op.Kind == Edit { // Merges keep their order, and come late enough that most find a row.
			g.arrival = append(g.arrival, arrival{s.start + i + g.Lag/2, op})
			continue
		}
		g.deliver(op, func() int { return s.start + i + g.rand.IntN(s.writes/5+g.Lag) })
	}
	return ops
}

// edit makes a write whose values are its own, so that a field shows which write it holds.
func (g *generator) edit(kind Kind, item int) *Op {
	op := g.newOp(kind, item)
	op.Type = "Page"
	op.Item = "page-" + strconv.Itoa(item)
	op.Reply = kind != Edit
	op.Fields = object{}
	names := []string{"title", "body", "year", "views", "draft"}
	g.rand.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	switch kind {
	case Edit:
		op.Fields[pick(g.rand, "views", "views", "title")] = float64(g.ops)
	case Save:
		for _, name := range names[:3] {
			op.Fields[name] = op.ID
		}
	case Patch: // A nil is sent in unset.
		for _, name := range names[:1+g.rand.IntN(2)] {
			op.Fields[name] = pick[any](g.rand, op.ID, op.ID, nil)
		}
	}
	return op
}

func (op *Op) patchData() object {
	set, unset := object{}, []string{}
	for _, name := range slices.Sorted(maps.Keys(op.Fields)) {
		if op.Fields[name] == nil {
			unset = append(unset, name)
		} else {
			set[name] = op.Fields[name]
		}
	}
	return object{"tenant": op.Tenant, "type": op.Type, "id": op.Item, "set": set, "unset": unset}
}

// editedItem is what happened to one item of [History.Edits].
type editedItem struct {
	// The jobs are in the order of their times. The merges were made during the
	// test, so they are later than every job.
	jobs, merges []*Op

	hasDelete bool
	codes     map[*Op]any // of the jobs that were refused
}

func (c *checker) checkEdits(ops []*Op) {
	items := map[Row]*editedItem{}
	for _, op := range ops {
		item := items[op.row()]
		if item == nil {
			item = &editedItem{codes: map[*Op]any{}}
			items[op.row()] = item
		}
		switch {
		case op.Kind != Edit:
			item.jobs = append(item.jobs, op)
			item.hasDelete = item.hasDelete || op.Kind == Delete
		case !op.Skipped:
			item.merges = append(item.merges, op)
		}
	}
	c.report.Edited = len(items)
	for row, item := range items {
		c.checkRefusals(item)
		c.checkEdited(row, item)
	}
}

// checkRefusals allows a patch to find no item, and a conflict only where a delete can meet a merge.
func (c *checker) checkRefusals(item *editedItem) {
	for _, job := range item.jobs {
		result := c.takeResult(job)
		outcome, code := result["outcome"], result["code"]
		switch {
		case outcome == applied || outcome == "superseded":
		case code == "not_found" && job.Kind == Patch, code == "conflict" && item.hasDelete && len(item.merges) > 0:
			item.codes[job] = code
		default:
			c.fail(job.subject(), "the result of %s is %v", job.ID, result)
		}
	}
}

// checkEdited compares an item with playing its writes one by one. It may differ
// only by writes that were refused, or that went into history with a deleted row.
func (c *checker) checkEdited(row Row, item *editedItem) {
	got := c.take(row)
	want := oneByOne(slices.Concat(item.jobs, item.merges))
	if (got == nil) == (want == nil) && maps.Equal(got, want) {
		c.report.OneByOne++
		return
	}
	switch {
	case got == nil:
		c.fail(row.String(), "there is no row, want %v", want)
		return
	case want == nil && len(item.merges) == 0:
		c.leftover(row.String(), row, got)
		return
	case want == nil: // A merge found the row before its delete did, and the row stays with every merge.
		want = object{}
		for _, merge := range item.merges {
			maps.Copy(want, merge.Fields)
		}
		maps.DeleteFunc(got, func(name string, _ any) bool { return want[name] == nil })
	}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(got)), slices.Collect(maps.Keys(want))) {
		if got[name] != want[name] && !c.explains(item, name, got[name]) {
			c.fail(row.String(), "%s is %v, and one by one it is %v", name, got[name], want[name])
		}
	}
}

func oneByOne(writes []*Op) (fields object) {
	for _, op := range writes {
		switch {
		case op.Kind == Delete:
			fields = nil
		case op.Kind == Save:
			fields = maps.Clone(op.Fields)
		case fields != nil:
			maps.Copy(fields, op.Fields)
			maps.DeleteFunc(fields, func(_ string, value any) bool { return value == nil })
		}
	}
	return fields
}

// explains reports whether a field holds some write, and every later one is accounted for.
func (c *checker) explains(item *editedItem, name string, value any) bool {
	for _, op := range slices.Backward(slices.Concat(item.jobs, item.merges)) {
		written, named := op.Fields[name]
		switch {
		case !named && op.Kind != Save:
		case written == value:
			return true
		case item.codes[op] != nil:
		case op.Kind != Edit && item.hasDelete && strings.Contains(c.historyText, op.ID):
		default:
			return false
		}
	}
	return false
}
