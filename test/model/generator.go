package model

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"
)

// Shape says what kind of history to make.
type Shape struct {
	// Jobs does not count repeats, nor the events that follow actions.
	Jobs int

	// Mix gives each kind its weight.
	Mix map[Kind]int

	Tenants, Items, Pictures int

	// Spread is how many places a job may be delayed by, and about how long an
	// item or a picture stays busy. Many short lives show more faults than one
	// long one, where later writes cover them up. Zero shuffles the whole history.
	Spread int

	// Packed is the share of messages that are packs, of up to PackSize jobs.
	Packed   float64
	PackSize int

	// Accidents is how many there are. With any, other jobs also share ids.
	Accidents int

	// Chains and Waiting are how many further accidents send a chain of jobs, and a job with runAt.
	Chains, Waiting int

	// Lag is how many places later an accident's step comes if it must wait for a
	// job to end. With too few, the whole history stands still while it waits.
	Lag int

	// EditSessions is how many stretches of the history also hold writes like those of [Editing].
	EditSessions int
}

// Mixed is the shape with every kind of job and action.
func Mixed(jobs int) Shape {
	return Shape{
		Jobs: jobs, Tenants: 5, Items: jobs/10 + 1, Pictures: jobs/7 + 1, Spread: min(jobs, 200), Packed: 0.4, PackSize: 10,
		Accidents: jobs / 50, Chains: jobs / 150,
		Mix: map[Kind]int{
			Save: 28, Delete: 12, Create: 3, Submit: 3, Bump: 10, Alt: 6, Trash: 18,
			Index: 2, BlobCreated: 2, BlobDeleted: 2, Upload: 5, Remove: 3, Merge: 6,
		},
	}
}

// generator makes ops in the order of their times.
type generator struct {
	Shape
	rand  *rand.Rand
	epoch time.Time

	made    int // of Shape.Jobs
	ops     int
	known   map[int]bool // the pictures that have been named
	jobs    []*Op
	arrival []arrival

	// The id that jobs are sharing, and what those that have it are about.
	requestID      string
	requestTargets map[string]bool
}

// Generate makes a history. All but its times follow from the seed and the shape.
func Generate(seed uint64, shape Shape) *History {
	shape.Spread = cmp.Or(shape.Spread, shape.Jobs)
	g := &generator{
		Shape: shape, rand: rand.New(rand.NewPCG(seed, 1)), known: map[int]bool{},
		epoch: time.Now().Add(-time.Hour).Truncate(time.Second),
	}
	var kinds []Kind
	for _, kind := range slices.Sorted(maps.Keys(shape.Mix)) {
		kinds = append(kinds, slices.Repeat([]Kind{kind}, shape.Mix[kind])...)
	}
	for ; g.made < shape.Jobs; g.made++ {
		g.next(pick(g.rand, kinds...))
	}
	h := &History{Seed: seed, Jobs: slices.Clip(g.jobs), Accidents: g.accidents()}
	for n := range shape.EditSessions {
		session := editSession{writes: sessionWrites, items: sessionItems, firstItem: n * sessionItems, start: n * shape.Jobs / shape.EditSessions}
		h.Edits = append(h.Edits, g.edits(session)...)
	}
	h.Steps = g.steps()
	return h
}

func (g *generator) next(kind Kind) {
	switch kind {
	case Save, Delete, Create, Submit:
		g.send(g.content(kind))
	default:
		g.media(kind, g.picture(g.busy(g.Pictures)))
	}
}

func (g *generator) content(kind Kind) *Op {
	n := g.busy(max(g.Items, 2*g.Tenants))
	op := g.newOp(kind, n)
	op.Type = []string{"Page", "Artwork"}[n/g.Tenants%2]
	switch kind {
	case Submit:
		op.Type, op.Fields = "contact", g.fields(op)
		return op
	case Save, Delete:
		op.Item = fmt.Sprintf([]string{"item-%05d", "chef's %05d", "café-50%%25-%05d"}[n%7%3], n)
	}
	if kind != Delete {
		op.Fields = g.fields(op)
		g.illustrate(op, n%g.Tenants)
	}
	return op
}

func (g *generator) media(kind Kind, picture int) {
	// A blob that the application removes is lost, used or not, so those are kept apart from the trashed.
	if removable := picture%7 == 4; kind == Remove && !removable || kind == Trash && removable {
		kind = Index
	}
	op := g.mediaOp(kind, picture)
	switch kind {
	case Bump, Merge:
		op.Delta = pick[int64](g.rand, 1, 1, -1)
	case Alt:
		op.Text = "alt text of " + op.ID
	case Upload:
		op.Width, op.Height = 1+g.ops%97, 1+g.rand.IntN(60)
	}
	switch kind {
	case Upload:
		g.act(op, g.mediaOp(pick(g.rand, BlobCreated, BlobCreated, Index), picture))
	case Remove:
		g.act(op, g.mediaOp(BlobDeleted, picture))
	case Merge: // no worker sees a merge until the picture's next job
		g.act(op, g.mediaOp(Index, picture))
	default:
		g.send(op)
	}
}

// busy chooses among those of n things whose turn it is.
func (g *generator) busy(n int) int {
	return (g.made*n/g.Jobs + g.rand.IntN(max(n*g.Spread/g.Jobs, 1))) % n
}

// picture uploads a picture when it is first named, though some wait for a later upload.
func (g *generator) picture(n int) int {
	if !g.known[n] {
		g.known[n] = true
		if g.Mix[Upload] == 0 || g.rand.IntN(10) > 0 {
			g.media(Upload, n)
		}
	}
	return n
}

func (g *generator) newOp(kind Kind, n int) *Op {
	g.ops++
	return &Op{
		Kind: kind, Tenant: g.tenant(n), Time: g.epoch.Add(time.Duration(g.ops) * time.Millisecond),
		ID: fmt.Sprintf("%s%07d", pick(g.rand, "a", "b", "c"), g.ops), // three senders, so ids do not follow times
	}
}

func (g *generator) mediaOp(kind Kind, picture int) *Op {
	op := g.newOp(kind, picture)
	op.Path = g.path(picture)
	return op
}

func (g *generator) tenant(n int) string { return fmt.Sprintf("gallery_%d", n%g.Tenants) }

func (g *generator) path(picture int) string {
	return fmt.Sprintf("%s/Artwork/work-%d/%s", g.tenant(picture), picture, []string{"photo.png", "sommer på øen.png"}[picture%4/3])
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }
