package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/stokerhq/stoker/test/bench/workload"
)

// family is a scenario of the catalog, which a sweep draws at many sizes.
type family struct {
	scenario string

	// Sizes run from smallest to a hundred times that.
	smallest int

	// spread is nil if the scenario chooses its own partitions.
	spread func(partitions int) workload.Shape
}

// Partitions run from 1 to mostPartitions.
const mostPartitions = 100

func families() []family {
	saves := func(s workload.Saves) func(int) workload.Shape {
		return func(partitions int) workload.Shape {
			s.Partitions = partitions
			return s.Add
		}
	}
	return []family{
		{"saves-packed", 200, saves(workload.Saves{})},
		{"saves-single", 20, saves(workload.Saves{})},
		{"updates-packed", 200, saves(workload.Saves{Over: workload.OwnRows})},
		{"updates-adopted", 100, saves(workload.Saves{Over: workload.ApplicationRows})},
		{"updates-single", 20, saves(workload.Saves{Over: workload.OwnRows})},
		{"sparse", 3, saves(workload.Saves{Over: workload.OwnRows, Among: 50})},
		{"pictures", 30, saves(workload.Saves{Pictures: true})},
		{"updates-pictures", 60, saves(workload.Saves{Over: workload.OwnRows, Pictures: true})},
		{"reply", 50, saves(workload.Saves{Reply: true})},
		{"patches-packed", 200, workload.Patches},
		{"deletes", 100, workload.Deletes},
		{"creates", 20, workload.Creates},
		{"forms", 100, workload.Forms},
		{"form-deletes", 30, workload.FormDeletes},
		{"restores", 30, workload.Restores},
		{"renames", 30, workload.Chains},
		{"cancels", 20, nil},
		{"bumps-packed", 20, nil},
		{"bumps-single", 10, nil},
		{"events", 10, nil},
		{"events-deleted", 10, nil},
		{"events-renamed", 5, nil},
		{"media-update", 10, nil},
		{"media-delete", 10, nil},
		{"media-index", 10, nil},
		{"oc-publish", 20, nil},
		{"oc-abort", 20, nil},
		{"oc-add", 20, nil},
		{"mix", 50, nil},
		{"http-senders", 100, workload.Saves{}.OverTenants},
		{"http-events", 20, nil},
		{"client-typescript", 50, saves(workload.Saves{})},
		{"migrate", 200, nil},
		{"migrate-pictures", 100, nil},
		{"oc-backfill", 100, nil},
		{"tenant-import", 100, nil},
		{"tenant-export", 100, nil},
	}
}

// sweep returns a section for each family, with so many draws of its size and partitions.
func sweep(seed uint64, draws int) []section {
	var sections []section
	for i, f := range families() {
		random := rand.New(rand.NewPCG(seed, uint64(i)))
		sizes := logSpread(random, draws, f.smallest, 100*f.smallest)
		counts := logSpread(random, draws, 1, mostPartitions)
		random.Shuffle(draws, func(i, j int) { counts[i], counts[j] = counts[j], counts[i] })

		model, columns := findScenario(f.scenario)
		sec := section{title: "Sweep of " + f.scenario, note: fmt.Sprintf("Drawn from seed %d.", seed), columns: columns, swept: true}
		for draw, size := range sizes {
			s := model.against(model.firstRival(), size)
			s.name = fmt.Sprintf("sweep-%s-%d", f.scenario, draw+1)
			s.about = "its usual partitions"
			if f.spread != nil {
				s.about = fmt.Sprintf("up to %d partitions", counts[draw])
				s.shape = f.spread(counts[draw])
			}
			sec.scenarios = append(sec.scenarios, s)
		}
		sections = append(sections, sec)
	}
	return sections
}

// findScenario returns a scenario of the catalog, and the columns of its table.
func findScenario(name string) (scenario, []metric) {
	for _, sec := range catalog() {
		for _, s := range sec.scenarios {
			if s.name == name {
				return s, sec.columns
			}
		}
	}
	panic("the catalog has no scenario " + name)
}

func (s scenario) firstRival() contestant {
	return s.contestants[slices.IndexFunc(s.contestants, func(c contestant) bool { return c.rival })]
}

// against returns s at another size, with one rival. At any size, Stoker must
// be no slower than that rival, and keep within its memory.
func (s scenario) against(rival contestant, size int) scenario {
	own := s.contestants[0]
	own.targets = []target{faster(1, rival), atMost(128, peak)}
	rival.size = min(rival.size, size)
	s.contestants = []contestant{own, rival}
	s.size = size
	return s
}

// logSpread cuts a range into n parts on a logarithmic scale, and draws a number from each.
func logSpread(random *rand.Rand, n, low, high int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		position := (float64(i) + random.Float64()) / float64(n)
		numbers[i] = int(math.Round(float64(low) * math.Pow(float64(high)/float64(low), position)))
	}
	return numbers
}

// speedUp is how many times as fast as its rival Stoker was.
func (r result) speedUp() float64 {
	return r.medians[r.contestants[0].name][rate] / r.medians[r.firstRival().name][rate]
}

// printWorst sums up a family's draws.
func printWorst(out io.Writer, results []result) {
	samples := make([]sample, len(results))
	for i, r := range results {
		samples[i] = sample{ratio: r.speedUp()}
	}
	worst := slices.MinFunc(results, func(a, b result) int { return cmp.Compare(a.speedUp(), b.speedUp()) })
	jobs := worst.medians[worst.contestants[0].name][size]
	fmt.Fprintf(out, "\nMedian %s×. Worst %s×, with %s jobs in %s.\n", number(median(samples)[ratio]), number(worst.speedUp()), number(jobs), worst.about)
}
