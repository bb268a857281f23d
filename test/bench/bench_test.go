package main

import (
	"strings"
	"testing"

	"github.com/stokerhq/stoker/test/bench/workload"
)

func TestStokerAndTheBaselineLeaveTheRightRows(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	if err := bench(t.Context(), parse([]string{"-run", "^(mix|oc-backfill)$", "-scale", "0.03"}), &out, t.Output()); err != nil {
		t.Fatal(err)
	}
	for _, row := range []string{"| Stoker | 30 |", "| baseline | 30 |", "| Stoker | 150 |", "| baseline | 150 |"} {
		if !strings.Contains(out.String(), row) {
			t.Errorf("there is no row with %q in\n%s", row, &out)
		}
	}
}

func TestAContestantThatSkipsTheWorkGetsNoFigures(t *testing.T) {
	t.Parallel()
	l, err := newLab(t.Context(), parse(nil), t.Output())
	if err != nil {
		t.Fatal(err)
	}
	defer l.close()
	idler := contestant{name: "idler", do: checked(limit().do)}
	_, err = l.run(t.Context(), scenario{name: "saves", shape: workload.Saves{}.Add, size: 3, contestants: []contestant{idler}})
	if err == nil || !strings.Contains(err.Error(), "is missing") {
		t.Errorf("got %v, want a missing row", err)
	}
}

func TestAVerdictNamesWhatMissesItsTarget(t *testing.T) {
	contestants := duel(3, atMost(0.06, callsPerJob))
	for want, stoker := range map[string]sample{
		"yes":                           {rate: 300, callsPerJob: 0.06, peak: 128},
		"**no**: Jobs/s 2.99× baseline": {rate: 299, callsPerJob: 0.06, peak: 128},
		"**no**: Calls/job 0.061":       {rate: 300, callsPerJob: 0.061, peak: 128},
		"**no**: Peak MiB 0":            {rate: 300, callsPerJob: 0.06}, // not measured
	} {
		r := result{scenario{contestants: contestants}, map[string]sample{"Stoker": stoker, "baseline": {rate: 100}}}
		if _, got := r.verdict(contestants[0]); got != want {
			t.Errorf("%v: got %q, want %q", stoker, got, want)
		}
	}
}

func TestEachFigureIsItsOwnMedian(t *testing.T) {
	runs := []sample{{rate: 9, peak: 2}, {rate: 1, peak: 3}, {rate: 4, peak: 1}}
	if got := median(runs); got[rate] != 4 || got[peak] != 2 {
		t.Errorf("of three: got %v", got)
	}
	if got := median(runs[:2]); got[rate] != 5 || got[peak] != 2.5 {
		t.Errorf("of two: got %v", got)
	}
}

func TestASweepSpansItsRangeAndNamesItsWorstDraw(t *testing.T) {
	draws := sweep(1, 4)[0].scenarios
	if smallest, largest := draws[0].size, draws[3].size; smallest > 640 || largest < 6300 || sweep(1, 4)[0].scenarios[3].size != largest {
		t.Errorf("the sizes run from %d to %d, or differ for one seed", smallest, largest)
	}
	var results []result
	for i, stoker := range []float64{300, 50, 200} {
		results = append(results, result{draws[i], map[string]sample{"Stoker": {rate: stoker, size: 70}, "baseline": {rate: 100}}})
	}
	var out strings.Builder
	printWorst(&out, results)
	if want := "Median 2×. Worst 0.500×, with 70 jobs in " + draws[1].about; !strings.Contains(out.String(), want) {
		t.Errorf("got %q, want %q", &out, want)
	}
}
