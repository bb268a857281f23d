package storage_test

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"testing"

	"github.com/stokerhq/stoker/internal/callopt"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/expect"
	"github.com/stokerhq/stoker/test/proxy"
	"github.com/stokerhq/stoker/test/rig"
)

func TestAnOutageIsUnhealthyUntilAProbeGetsThrough(t *testing.T) {
	for name, outage := range map[string]proxy.Outage{"unreachable": proxy.Unreachable, "forbidden": proxy.Forbidden} {
		t.Run(name, func(t *testing.T) {
			f, ctx := setUp(t, impatient), t.Context()
			f.Proxy.SetOutage(outage)
			rig.Eventually(t, "the outage to show", func() bool {
				expect.ErrorIs(t, errorOf(f.partition.Get(ctx, "a")), storage.ErrUnavailable)
				return failure(f.account) != nil
			})
			f.account.Probe(ctx)
			expect.ErrorIs(t, failure(f.account), storage.ErrUnavailable)

			f.Proxy.SetOutage(proxy.NoOutage)
			f.account.Probe(ctx)
			expect.NoError(t, failure(f.account))
			_, err := f.account.LastError()
			expect.ErrorIs(t, err, storage.ErrUnavailable)
		})
	}
}

func TestWritesThatFailAreAnOutageThatOnlyAWriteEnds(t *testing.T) {
	f := setUp(t, impatient)
	ctx := callopt.FailFast(t.Context())
	allowWrites := f.Proxy.Intercept(func(c *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
		if c.Writes() {
			return c.Fail(http.StatusForbidden, "AuthorizationPermissionMismatch")
		}
		return forward()
	})
	write := func() error { return errorOf(f.partition.Commit(ctx, storage.Upsert("a", storage.Props{}))) }
	rig.Eventually(t, "the outage to show although reads work", func() bool {
		expect.ErrorIs(t, write(), storage.ErrUnavailable)
		expect.ErrorIs(t, errorOf(f.partition.Get(ctx, "a")), storage.ErrNotFound)
		return failure(f.account) != nil
	})
	allowWrites()
	f.account.Probe(ctx)
	expect.ErrorIs(t, failure(f.account), storage.ErrUnavailable)
	expect.NoError(t, write())
	expect.NoError(t, failure(f.account))
}

func TestAFailureThatARetryMendsIsRecordedButHealthy(t *testing.T) {
	f := setUp(t)
	f.once(proxy.PutMessage, failWith(http.StatusServiceUnavailable, "ServerBusy"))
	expect.NoError(t, f.queue.Send(t.Context(), "text", 0))
	expect.NoError(t, failure(f.account))
	_, err := f.account.LastError()
	wantText(t, err, "queue.send jobs: 503 ServerBusy")

	f.Proxy.ResetStats()
	f.account.Probe(t.Context())
	expect.Equal(t, "calls to probe a healthy account", f.Proxy.Stats().Calls, 0)
}

func TestOneSlowCallIsNoOutage(t *testing.T) {
	f := setUp(t)
	hold := f.Proxy.HoldBefore(func(c *proxy.Call) bool { return c.Operation == proxy.PutMessage })
	sent := make(chan error)
	go func() { sent <- f.queue.Send(callopt.FailFast(t.Context()), "text", 0) }()
	rig.Eventually(t, "the call to be held", hold.Reached)
	f.Proxy.ResetStats()
	rig.Eventually(t, "a probe", func() bool {
		f.account.Probe(t.Context())
		return f.Proxy.Stats().Calls > 0
	})
	hold.Release()
	expect.NoError(t, <-sent)
}

func TestCallsThatFailFastGiveUpOnAResourceThatHangsAndOnNoOther(t *testing.T) {
	f, ctx := setUp(t), callopt.FailFast(t.Context())
	answer := make(chan struct{})
	f.Proxy.Intercept(func(c *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
		if c.Service == proxy.Queue {
			select {
			case <-answer:
			case <-c.Context().Done():
			}
		}
		return forward()
	})
	sent := make(chan error, 1)
	go func() { sent <- f.queue.Send(ctx, "text", 0) }()
	rig.Eventually(t, "the call to be given up", func() bool {
		go f.account.Probe(t.Context())
		return len(sent) > 0
	})
	expect.ErrorIs(t, <-sent, storage.ErrUnavailable)
	wantText(t, f.queue.Send(ctx, "text", 0), "no answer yet")
	expect.ErrorIs(t, errorOf(f.partition.Get(ctx, "a")), storage.ErrNotFound)
	expect.Equal(t, "failing resources", len(f.account.Failing()), 1)

	close(answer)
	f.account.Probe(t.Context())
	expect.NoError(t, f.queue.Send(ctx, "text", 0))
}

// failure joins the errors of the resources that are failing.
func failure(account *storage.Account) error {
	return errors.Join(slices.Collect(maps.Values(account.Failing()))...)
}
