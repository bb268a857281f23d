package proxy

import (
	"math"
	"slices"
	"testing"
)

func draws(f Faults, op Operation, n int) []fault {
	var p Proxy
	p.SetFaults(f)
	faults := make([]fault, n)
	for i := range faults {
		faults[i] = p.injector.draw(&Call{Operation: op})
	}
	return faults
}

func TestMixedFailsItsRateOfEveryKindOfCallEvenly(t *testing.T) {
	const n, rate = 100_000, 0.125
	anywhere := []Fault{TooManyRequests, ServerBusy, TimeoutBefore, TimeoutAfter, LostReply}
	for op, kinds := range map[Operation][]Fault{
		GetMessages:   anywhere,
		QueryEntities: anywhere,
		Transaction:   append([]Fault{TransactionError, ShortReply}, anywhere...),
	} {
		share := map[Fault]float64{}
		for _, f := range draws(Mixed(rate), op, n) {
			share[f.kind] += 1.0 / n
		}
		for _, kind := range kinds {
			if want := rate / float64(len(kinds)); math.Abs(share[kind]-want) > want/10 {
				t.Errorf("%s struck %.4f of %s calls, want %.4f", kind, share[kind], op, want)
			}
		}
	}
}

func TestTheSeedDecidesTheFaults(t *testing.T) {
	seeded := func(seed uint64) []fault { return draws(Faults{Seed: seed, AnyFailure: 0.5}, Transaction, 100) }
	first, again, other := seeded(1), seeded(1), seeded(2)
	if !slices.Equal(first, again) || slices.Equal(first, other) {
		t.Error("want the same faults from the same seed, and others from another")
	}
}

func TestRetryAfterIsRare(t *testing.T) {
	n := 0
	for _, f := range draws(Faults{ServerBusy: 1}, GetMessages, 1000) {
		if reply, _ := f.apply(&Call{Service: Queue}, nil); reply.Header.Get("Retry-After") == "1" {
			n++
		}
	}
	if n == 0 || n > 50 {
		t.Errorf("%d of 1000 replies had Retry-After, want a few", n)
	}
}
