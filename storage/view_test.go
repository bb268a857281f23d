package storage_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stokerhq/stoker/internal/column"
	"github.com/stokerhq/stoker/internal/parallel"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/expect"
	"github.com/stokerhq/stoker/test/proxy"
)

// addOnce adds one to a row's n, and leaves a mark by which a repeat is known.
func addOnce(mark string) func(string, *storage.Row) storage.Write {
	return func(key string, row *storage.Row) storage.Write {
		props := storage.Props{}
		if row != nil {
			maps.Copy(props, row.Props)
		}
		if _, done := props[mark]; done {
			return storage.Write{}
		}
		props[mark], props["n"] = storage.Bool(true), storage.Int(props.Int("n")+1)
		return storage.Put(key, row, props)
	}
}

func reads(f *fixture) int { return f.calls(proxy.GetEntity) + f.calls(proxy.QueryEntities) }

func TestUpdateFillsTransactionsAndRemembersWhatItWrote(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	v, keys := f.partition.View(), numbered(250)
	expect.NoError(t, v.UpdateEach(ctx, slices.Concat(keys, keys), addOnce("first")))
	expect.Equal(t, "transactions", f.calls(proxy.Transaction), 3)
	expect.Equal(t, "written", v.Written(keys[249]), true)

	f.Proxy.ResetStats()
	expect.NoError(t, v.UpdateEach(ctx, keys, addOnce("second")))
	expect.Equal(t, "calls", f.Proxy.Stats().ByOperation, map[proxy.Operation]int{proxy.Transaction: 3})
	expect.Equal(t, "rows", f.counts(t), all(keys, 2))

	expect.NoError(t, v.UpdateEach(ctx, keys, func(_ string, row *storage.Row) storage.Write { return storage.Delete(row) }))
	expect.Equal(t, "rows after deleting", f.counts(t), all(nil, 0))
	expect.Equal(t, "known to be absent", v.Holds(keys[0]) && v.Row(keys[0]) == nil, true)
}

func TestUpdateSplitsLargeRowsByBytes(t *testing.T) {
	f := setUp(t)
	props := count(1)
	column.SetLong(props, "text", strings.Repeat("語", 300_000))
	v, keys := f.partition.View(), numbered(5)
	expect.NoError(t, v.UpdateEach(t.Context(), keys, func(key string, row *storage.Row) storage.Write { return storage.Put(key, row, props) }))
	expect.Equal(t, "a transaction of four rows, and one for the large row that is left", f.calls(proxy.Transaction), 2)
	expect.Equal(t, "single writes", f.calls(proxy.InsertEntity), 0)
	expect.Equal(t, "rows", f.counts(t), all(keys, 1))
}

func TestARowThatIsRefusedFailsAlone(t *testing.T) {
	keys := numbered(130)
	bad := []string{keys[0], keys[57], keys[129]}
	for name, hide := range map[string]bool{"named by the service": false, "found by halving": true} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t)
			f.AllowViolations()
			f.Proxy.Intercept(func(c *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
				reply := forward()
				if hide && c.Operation == proxy.Transaction && !reply.OK() {
					return c.Fail(http.StatusBadRequest, "InvalidInput")
				}
				return reply
			})
			v := f.partition.View()
			err := v.UpdateEach(t.Context(), keys, func(key string, row *storage.Row) storage.Write {
				if slices.Contains(bad, key) {
					return storage.Put(key, row, storage.Props{"og:image": storage.Int(1)})
				}
				return storage.Put(key, row, count(1))
			})
			expect.ErrorIs(t, err, storage.ErrInvalid)
			expect.NoError(t, v.IgnoreRejected(err))
			expect.ErrorIs(t, f.partition.View().IgnoreRejected(err), storage.ErrInvalid)
			want := all(keys, 1)
			for _, key := range keys {
				if slices.Contains(bad, key) {
					delete(want, key)
					wantText(t, v.Rejected(key), "PropertyNameInvalid")
				}
				expect.Equal(t, key+" is written or rejected", v.Written(key), v.Rejected(key) == nil)
			}
			expect.Equal(t, "rows", f.counts(t), want)

			expect.NoError(t, v.UpdateEach(t.Context(), bad, addOnce("mended")))
			expect.NoError(t, v.Rejected(bad[0]))
		})
	}
}

func TestAKeyThatNoRowCanHaveIsRejectedAndNeverSent(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	bad := []string{"a/b", "a#b", "\x00", strings.Repeat("z", storage.MaxKeyLength+1)}
	v := f.partition.View()
	expect.ErrorIs(t, v.UpdateEach(ctx, slices.Concat(bad, []string{"a", "b"}), addOnce("mark")), storage.ErrInvalid)
	expect.Equal(t, "rows", f.counts(t), map[string]int64{"a": 1, "b": 1})

	f.Proxy.ResetStats()
	for _, key := range bad {
		wantText(t, v.Rejected(key), "the RowKey ")
		expect.ErrorIs(t, errorOf(f.partition.Get(ctx, key)), storage.ErrNotFound)
		wantText(t, errorOf(f.table.Partition(key).Commit(ctx, inserts("a")...)), "the PartitionKey ")
	}
	expect.Equal(t, "calls", f.Proxy.Stats().Calls, 0)
}

func TestUpdateWritesKeysThatAzuriteRefusesInATransaction(t *testing.T) {
	f := setUp(t)
	keys := []string{"a", "line\u2028separator", "z"}
	for _, mark := range []string{"first", "second"} {
		expect.NoError(t, f.partition.View().UpdateEach(t.Context(), keys, addOnce(mark)))
	}
	expect.Equal(t, "rows", f.counts(t), all(keys, 2))
}

func TestOnlyTheRowThatChangedIsDecidedAgain(t *testing.T) {
	for name, change := range map[string]func(*storage.Row) storage.Write{
		"replaced": func(row *storage.Row) storage.Write { return storage.Put(row.Key, row, count(0)) },
		"deleted":  storage.Delete,
	} {
		t.Run(name, func(t *testing.T) {
			f, ctx := setUp(t), t.Context()
			v, keys := f.partition.View(), numbered(10)
			fill(t, f.partition, keys...)
			expect.NoError(t, v.Read(ctx, keys...))
			expect.Must(f.direct(t).Commit(ctx, change(v.Row(keys[6]))))(t)

			var decided []string
			expect.NoError(t, v.UpdateEach(ctx, keys, func(key string, row *storage.Row) storage.Write {
				decided = append(decided, key)
				return addOnce("mark")(key, row)
			}))
			expect.Equal(t, "decisions", decided, slices.Concat(keys, keys[6:7]))
			expect.Equal(t, "rows", f.counts(t), all(keys, 1))
		})
	}
}

func TestACommittedUpdateWhoseReplyIsLostCountsOnce(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	expect.Must(f.partition.Commit(ctx, storage.Insert("a", count(4))))(t)
	f.once(proxy.UpdateEntity, loseReply)
	expect.NoError(t, f.partition.View().UpdateEach(ctx, []string{"a"}, addOnce("mark")))
	expect.Equal(t, "rows", f.counts(t), map[string]int64{"a": 5})
}

func TestTroubleWithStorageRejectsNoRow(t *testing.T) {
	f := setUp(t)
	f.once(proxy.Transaction, failWith(http.StatusForbidden, "AuthorizationFailure"))
	v := f.partition.View()
	expect.ErrorIs(t, v.UpdateEach(t.Context(), []string{"a", "b"}, addOnce("mark")), storage.ErrUnavailable)
	expect.NoError(t, errors.Join(v.Rejected("a"), v.Rejected("b")))
}

func TestADecisionThatFailsWritesNothing(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	v, undecided := f.partition.View(), errors.New("undecided")
	expect.ErrorIs(t, v.Update(ctx, []string{"a"}, func([]string) ([]storage.Write, error) { return inserts("a"), undecided }), undecided)
	expect.ErrorIs(t, v.Transact(ctx, func() ([]storage.Write, error) { return inserts("a"), undecided }), undecided)
	expect.Equal(t, "rows", f.counts(t), all(nil, 0))
}

func TestAWriterThatAlwaysLosesGivesUpAsUnavailable(t *testing.T) {
	f, ctx := setUp(t, impatient), t.Context()
	rival := f.direct(t)
	expect.ErrorIs(t, f.partition.View().UpdateEach(ctx, []string{"a"}, func(key string, row *storage.Row) storage.Write {
		expect.Must(rival.Commit(ctx, storage.Upsert(key, count(0))))(t)
		return storage.Put(key, row, count(1))
	}), storage.ErrUnavailable)
}

// compete runs every job of every writer through a view of its own, under
// faults of every kind.
func (f *fixture) compete(t *testing.T, writers, jobs int, do func(ctx context.Context, v *storage.View, job string) error) {
	t.Helper()
	f.Proxy.Intercept(func(_ *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
		reply := forward()
		if reply != nil {
			reply.Header.Del("Retry-After") // whole seconds would only make the test slow
		}
		return reply
	})
	faults := proxy.Mixed(0.15)
	faults.Seed = 1
	f.Proxy.SetFaults(faults)
	expect.NoError(t, parallel.Each(t.Context(), writers, writers*jobs, func(ctx context.Context, i int) error {
		return do(ctx, f.partition.View(), fmt.Sprintf("job%d", i))
	}))
	if met := f.Proxy.Stats().Faults; len(met) < 4 {
		t.Errorf("the writers met only %v", met)
	}
}

func TestConcurrentUpdatesUnderFaultsEachCountOnce(t *testing.T) {
	f, keys := setUp(t), numbered(12)
	f.compete(t, 4, 6, func(ctx context.Context, v *storage.View, job string) error {
		v.Guess(keys...)
		return v.UpdateEach(ctx, keys, addOnce(job))
	})
	expect.Equal(t, "rows", f.counts(t), all(keys, 24))
}

func TestConcurrentTransactionsUnderFaultsKeepReceiptsAndTotalTogether(t *testing.T) {
	f := setUp(t)
	f.compete(t, 4, 8, func(ctx context.Context, v *storage.View, job string) error {
		v.Assume(job)
		return v.Transact(ctx, func() ([]storage.Write, error) {
			if err := v.Read(ctx, "total", job); err != nil || v.Row(job) != nil {
				return nil, err
			}
			total := v.Row("total")
			var n int64
			if total != nil {
				n = total.Props.Int("n")
			}
			return []storage.Write{storage.Insert(job, nil), storage.Put("total", total, count(n+1))}, nil
		})
	})
	counts := f.counts(t)
	expect.Equal(t, "total and receipts", [2]int64{counts["total"], int64(len(counts) - 1)}, [2]int64{32, 32})
}

func TestAnAssumptionSparesTheReadOnlyIfAnInsertProvesIt(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	update := func(decide func(string, *storage.Row) storage.Write, keys ...string) {
		v := f.partition.View()
		v.Assume(keys...)
		expect.NoError(t, v.UpdateEach(ctx, keys, decide))
	}
	update(addOnce("first"), "a", "b")
	expect.Equal(t, "reads", reads(f), 0)

	update(addOnce("second"), "0", "b", "c")
	expect.Equal(t, "rows after a wrong assumption", f.counts(t), map[string]int64{"0": 1, "a": 1, "b": 2, "c": 1})

	update(func(_ string, row *storage.Row) storage.Write {
		if row == nil {
			return storage.Write{}
		}
		return storage.Delete(row)
	}, "0", "a", "absent")
	expect.Equal(t, "rows after deleting what was assumed absent", f.counts(t), map[string]int64{"b": 2, "c": 1})

	v := f.partition.View()
	v.Assume("b")
	expect.NoError(t, v.Transact(ctx, func() ([]storage.Write, error) { return []storage.Write{{}}, v.Read(ctx, "b") }))
	expect.Equal(t, "found by a transaction that wrote nothing", v.Row("b") != nil, true)
}

func TestGuessingStartsAfterAbsentRowsAndStopsAfterAWrongGuess(t *testing.T) {
	f, keys := setUp(t), numbered(30)
	readsFor := func(keys []string) int {
		f.Proxy.ResetStats()
		v := f.partition.View()
		v.Guess(keys...)
		expect.NoError(t, v.UpdateEach(t.Context(), keys, addOnce("mark")))
		return reads(f)
	}
	got := []bool{readsFor(keys[:10]) > 0, readsFor(keys[10:20]) > 0, readsFor(keys[:10]) > 0, readsFor(keys[20:]) > 0}
	expect.Equal(t, "which batches read", got, []bool{true, false, true, true})
	expect.Equal(t, "rows", f.counts(t), all(keys, 1))
}
