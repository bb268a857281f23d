package model

import (
	"net/url"
	"slices"
	"strconv"
)

// jobField holds the id of the job that wrote a row.
const jobField = "job"

// fields come and go, so that a merge cannot pass for a replacement.
func (g *generator) fields(op *Op) map[string]any {
	fields := map[string]any{jobField: op.ID}
	for _, field := range []struct {
		name  string
		value any
	}{
		{"title", "Sol & <måne> ☀ " + strconv.Itoa(g.ops)},
		{"year", float64(1900 + g.ops%130)},
		{"price", float64(g.ops) + 0.25},
		{"published", g.ops%2 == 0},
		{"tags", []any{"oil", float64(g.ops), map[string]any{"framed": true}}},
		{"fødselsdag", nil},
	} {
		if g.rand.IntN(2) == 0 {
			fields[field.name] = field.value
		}
	}
	return fields
}

// illustrate puts up to three pictures into an item, perhaps the same one twice.
func (g *generator) illustrate(op *Op, tenant int) {
	if g.Pictures == 0 {
		return
	}
	for i := range pick(g.rand, 0, 0, 1, 1, 2, 3) {
		n := g.busy(g.Pictures)
		if g.rand.IntN(10) > 0 { // else it may be another tenant's, which does not count
			n += tenant - n%g.Tenants
		}
		path := g.path(g.picture(n))
		op.Fields["picture"+strconv.Itoa(i)] = g.mention(path)
		if n%g.Tenants == tenant && !slices.Contains(op.Uses, path) {
			op.Uses = append(op.Uses, path)
		}
	}
}

func (g *generator) mention(path string) any {
	address := (&url.URL{Scheme: "https", Host: "cdn.example", Path: "/media/" + path}).String()
	return pick[any](g.rand,
		path,
		address+"?width=400",
		`<p>See <img src="`+address+`" alt=""></p>`,
		"See ![it]("+address+").",
		[]any{map[string]any{"image": map[string]any{"src": path}}},
	)
}
