package storage_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/internal/callopt"
	"github.com/stokerhq/stoker/internal/parallel"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/expect"
	"github.com/stokerhq/stoker/test/proxy"
	"github.com/stokerhq/stoker/test/rig"
)

func TestOnlyWhatMayPassIsRetriedAndOnlyHere(t *testing.T) {
	f := setUp(t)
	for _, c := range []struct {
		status int
		code   string
		tries  int
	}{
		{429, "TooManyRequests", 2}, {503, "ServerBusy", 2}, {500, "OperationTimedOut", 2}, {500, "InternalError", 2}, {408, "Timeout", 2},
		{400, "InvalidInput", 1}, {403, "AuthenticationFailed", 1}, {501, "NotImplemented", 1},
	} {
		for i, op := range []proxy.Operation{proxy.QueryEntities, proxy.GetQueueMetadata, proxy.ListBlobs} {
			f.Proxy.ResetStats()
			f.once(op, failWith(c.status, c.code))
			retries := 0
			ctx := callopt.OnDelay(t.Context(), func(time.Duration, bool) { retries++ })
			err := f.account.Check(ctx, schema()[i])
			if f.calls(op) != c.tries || retries != c.tries-1 || (err == nil) != (c.tries == 2) {
				t.Errorf("%s after %+v: %d tries, %d reported retries, error %v", op, c, f.calls(op), retries, err)
			}
		}
	}
}

func busyFor(retryAfter string) proxy.Hook {
	return func(c *proxy.Call, _ func() *proxy.Reply) *proxy.Reply {
		reply := c.Fail(http.StatusServiceUnavailable, "ServerBusy")
		reply.Header.Set("Retry-After", retryAfter)
		return reply
	}
}

func TestRetryAfterIsObeyed(t *testing.T) {
	f := setUp(t)
	for _, header := range []string{"90", time.Now().Add(110 * time.Second).UTC().Format(http.TimeFormat)} {
		remove := f.Proxy.Intercept(busyFor(header))
		for _, r := range schema() {
			var wait time.Duration
			ctx, cancel := context.WithCancel(t.Context())
			err := f.account.Check(callopt.OnDelay(ctx, func(d time.Duration, throttled bool) {
				if throttled {
					wait = d
				}
				cancel()
			}), r)
			cancel()
			expect.ErrorIs(t, err, storage.ErrUnavailable)
			if wait < time.Minute {
				t.Errorf("%s: Retry-After: %s made it wait %v", r, header, wait)
			}
		}
		remove()
	}
}

func TestARetryAfterBeyondTheRetryBudgetFailsAtOnce(t *testing.T) {
	f := setUp(t)
	f.Proxy.Intercept(busyFor("3600"))
	expect.ErrorIs(t, f.queue.Send(t.Context(), "text", 0), storage.ErrUnavailable)
	expect.Equal(t, "tries", f.calls(proxy.PutMessage), 1)
}

func TestCancellingEndsACallWithItsCause(t *testing.T) {
	f := setUp(t)
	hold := f.Proxy.HoldBefore(func(*proxy.Call) bool { return true })
	ctx, cancel := context.WithCancelCause(t.Context())
	result := make(chan error)
	go func() { result <- errorOf(f.partition.Get(ctx, "a")) }()
	rig.Eventually(t, "the call", hold.Reached)
	shutdown := errors.New("shutting down")
	cancel(shutdown)
	expect.ErrorIs(t, <-result, shutdown)
	_, err := f.account.LastError()
	expect.NoError(t, err)
}

func TestFailedCallsLeaveNoConnectionsOpen(t *testing.T) {
	const calls, concurrency = 2000, 16
	f := setUp(t)
	put(t, f.files, "a", "text")
	var arrived atomic.Int64
	f.Proxy.Intercept(func(c *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
		if arrived.Add(1)%10 == 0 {
			return c.Fail(http.StatusServiceUnavailable, "ServerBusy")
		}
		return forward()
	})
	expect.NoError(t, parallel.Each(t.Context(), concurrency, calls, func(ctx context.Context, i int) (err error) {
		switch i % 3 {
		case 0:
			_, err = f.partition.Find(ctx, "a")
		case 1:
			_, err = f.queue.Receive(ctx, 1, time.Second)
		default:
			_, _, err = f.files.ReadRange(ctx, "a", 0, 2, blobstore.If{})
		}
		return err
	}))
	// Each service has a pool, and a dial that loses the race to a freed connection still joins it.
	if peak := f.Proxy.Stats().PeakConnections; peak > 3*concurrency*3/2 {
		t.Errorf("%d connections were open at once", peak)
	}
	f.account.Close()
	rig.Eventually(t, "the connections to close", func() bool { return f.Proxy.Stats().OpenConnections == 0 })
}

func TestAThrottledPartitionGetsThroughAndDelaysNoOther(t *testing.T) {
	f := setUp(t)
	delays := 0
	ctx := callopt.OnDelay(t.Context(), func(time.Duration, bool) { delays++ })
	f.Proxy.SetThrottle(proxy.Throttle{RowsPerSecond: 200, Partitions: func(key string) bool { return key == "p" }})
	keys := numbered(500)
	for _, p := range []*storage.Partition{f.partition, f.table.Partition("q")} {
		delays = 0
		for chunk := range slices.Chunk(keys, storage.MaxTransactionRows) {
			expect.Must(p.Commit(ctx, inserts(chunk...)...))(t)
		}
		if p != f.partition && delays > 0 {
			t.Errorf("a partition with no limit was delayed %d times", delays)
		}
		if p == f.partition && delays < f.Proxy.Stats().Throttled {
			t.Errorf("%d delays for %d refusals", delays, f.Proxy.Stats().Throttled)
		}
	}
	expect.Equal(t, "rows written", f.Proxy.Stats().RowsWritten[tableName], 2*len(keys))
}

func TestMetricsCountEachTry(t *testing.T) {
	registry := prometheus.NewRegistry()
	f := setUp(t, func(cfg *storage.Config) { cfg.Metrics = registry })
	f.once(proxy.InsertEntity, failWith(http.StatusServiceUnavailable, "ServerBusy"))
	fill(t, f.partition, "a")
	expect.ErrorIs(t, errorOf(f.partition.Commit(t.Context(), inserts("a")...)), storage.ErrConflict)

	got := map[string]float64{}
	for _, family := range expect.Must(registry.Gather())(t) {
		for _, m := range family.GetMetric() {
			got[strings.TrimPrefix(family.GetName(), "stoker_storage_")] += m.GetCounter().GetValue() + float64(m.GetHistogram().GetSampleCount())
		}
	}
	expect.Equal(t, "metrics", got, map[string]float64{
		"calls_total": 3, "call_seconds": 3, "retries_total": 1, "throttles_total": 1, "conflicts_total": 1, "transaction_rows": 1,
	})
}
