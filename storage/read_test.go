package storage_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stokerhq/stoker/internal/callopt"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/expect"
	"github.com/stokerhq/stoker/test/proxy"
)

func sample(random *rand.Rand, keys []string, n int) []string {
	chosen := make([]string, n)
	for i, j := range random.Perm(len(keys))[:n] {
		chosen[i] = keys[j]
	}
	return chosen
}

func TestReadsTakePointsWhereKeysAreSparseAndRangesWhereDense(t *testing.T) {
	const batches, batch = 15, 40
	f, keys := setUp(t), numbered(2000)
	fill(t, f.direct(t), keys...)
	readBatches := func(next func(i int) []string) proxy.Stats {
		f.Proxy.ResetStats()
		for i := range batches {
			v, wanted := f.partition.View(), next(i)
			expect.NoError(t, v.Read(t.Context(), wanted...))
			if slices.ContainsFunc(wanted, func(key string) bool { return v.Row(key) == nil }) {
				t.Fatalf("batch %d lacks a row", i)
			}
		}
		stats := f.Proxy.Stats()
		t.Logf("%d keys: %d calls, %d rows touched", batches*batch, stats.Calls, stats.RowsTouched[tableName])
		if perKey := float64(stats.RowsTouched[tableName]) / (batches * batch); perKey > 1.2 {
			t.Errorf("touched %.2f rows for each key", perKey)
		}
		return stats
	}
	random := rand.New(rand.NewPCG(1, 2))
	sparse := func(int) []string { return sample(random, keys, batch) }

	readBatches(sparse)
	if dense := readBatches(func(i int) []string { return keys[i*batch:][:batch] }); dense.Calls > batches+batch+2 {
		t.Errorf("%d batches of neighbours took %d calls", batches, dense.Calls)
	}
	readBatches(sparse)
}

func TestAReadFindsExactlyTheRowsThatExist(t *testing.T) {
	f := setUp(t)
	keys := slices.Concat(numbered(60), []string{"i:1", "i:2", "i:3", "t:1", "t:2", "chef's-table", "o''b", "50%25", "café", "k😀", "k\uFF5E", "😀", "\uFF5E"})
	random := rand.New(rand.NewPCG(3, 4))
	stored := sample(random, keys, 50)
	fill(t, f.partition, stored...)
	fill(t, f.table.Partition("q"), keys...)

	f.Proxy.SetFaults(proxy.Faults{Seed: 1, EmptyPage: 0.3, HalfContinuation: 0.3})
	for round := range 20 {
		v, wanted := f.partition.View(), sample(random, keys, 1+random.IntN(len(keys)))
		v.OverRead = float64(round % 3)
		expect.NoError(t, v.Read(t.Context(), wanted...))
		for _, key := range wanted {
			if !v.Holds(key) || (v.Row(key) != nil) != slices.Contains(stored, key) {
				t.Fatalf("round %d: %q is read as %+v", round, key, v.Row(key))
			}
		}
	}
	if f.Proxy.Stats().Faults[proxy.EmptyPage] == 0 {
		t.Error("no range was read through an empty page")
	}
}

func TestAViewReadsOnlyWhatItDoesNotHold(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	fill(t, f.partition, "a")
	v := f.partition.View()
	v.Learn(expect.Must(f.direct(t).Get(ctx, "a"))(t))
	expect.NoError(t, v.Read(ctx, "a"))
	expect.Equal(t, "reads of a learnt row", reads(f), 0)
	v.Forget("a")
	expect.NoError(t, v.Read(ctx, "a", "a"))
	expect.Equal(t, "reads of a forgotten row", reads(f), 1)
}

func TestReadsStopAtTheReadLimitAndWritesDoNot(t *testing.T) {
	f, keys := setUp(t), numbered(20)
	large := storage.Props{"text": storage.String(strings.Repeat("x", 30_000))}
	for _, key := range keys {
		expect.Must(f.partition.Commit(t.Context(), storage.Insert(key, large)))(t)
	}
	expect.NoError(t, f.partition.View().Read(callopt.WithReadLimit(t.Context(), 2<<20), keys...))

	ctx := callopt.WithReadLimit(t.Context(), 100_000)
	f.Proxy.ResetStats()
	for _, key := range keys[:3] {
		expect.Must(f.partition.Get(ctx, key))(t)
	}
	expect.ErrorIs(t, errorOf(f.partition.Get(ctx, keys[3])), storage.ErrTooLarge)
	expect.Equal(t, "calls", f.calls(proxy.GetEntity), 4)
	expect.Must(f.partition.Commit(ctx, inserts("a", "b")...))(t)

	err := f.partition.View().Read(callopt.WithReadLimit(t.Context(), 100_000), keys...)
	expect.ErrorIs(t, err, storage.ErrTooLarge)
	expect.Equal(t, "counts as an outage", errors.Is(err, storage.ErrUnavailable), false)
}

func TestRereadSeesAChangeThatReadDoesNot(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	v := f.partition.View()
	expect.NoError(t, v.Read(ctx, "a"))
	fill(t, f.direct(t), "a")
	expect.NoError(t, v.Read(ctx, "a"))
	expect.Equal(t, "found by Read", v.Row("a") != nil, false)
	expect.NoError(t, v.Reread(ctx, "a"))
	expect.Equal(t, "found by Reread", v.Row("a") != nil, true)
}
