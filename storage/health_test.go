package storage_test

import (
	"net/http"
	"testing"

	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/proxy"
	"github.com/stokerhq/stoker/test/rig"
)

func TestAnOutageIsUnhealthyUntilAProbeGetsThrough(t *testing.T) {
	for name, outage := range map[string]proxy.Outage{"unreachable": proxy.Unreachable, "forbidden": proxy.Forbidden} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, ctx := setUp(t, impatient), t.Context()
			f.Proxy.SetOutage(outage)
			rig.Eventually(t, "the outage to show", func() bool {
				wantError(t, errorOf(f.partition.Get(ctx, "a")), storage.ErrUnavailable)
				return f.account.Health() != nil
			})
			f.account.Probe(ctx)
			wantError(t, f.account.Health(), storage.ErrUnavailable)

			f.Proxy.SetOutage(proxy.NoOutage)
			f.account.Probe(ctx)
			check(t, f.account.Health())
			_, err := f.account.LastError()
			wantError(t, err, storage.ErrUnavailable)
		})
	}
}

func TestAFailureThatARetryMendsIsRecordedButHealthy(t *testing.T) {
	f := setUp(t)
	f.once(proxy.PutMessage, failWith(http.StatusServiceUnavailable, "ServerBusy"))
	check(t, f.queue.Send(t.Context(), "text", 0))
	check(t, f.account.Health())
	_, err := f.account.LastError()
	wantText(t, err, "queue.send jobs: 503 ServerBusy")

	f.Proxy.ResetStats()
	f.account.Probe(t.Context())
	equal(t, "calls to probe a healthy account", f.Proxy.Stats().Calls, 0)
}

func TestACallThatHangsIsUnhealthyBeforeItTimesOut(t *testing.T) {
	f := setUp(t, impatient)
	hold := f.Proxy.HoldBefore(func(c *proxy.Call) bool { return c.Operation == proxy.PutMessage })
	sent := make(chan error)
	go func() { sent <- f.queue.Send(t.Context(), "text", 0) }()
	rig.Eventually(t, "the silence to show", func() bool { return f.account.Health() != nil })
	wantText(t, f.account.Health(), "no answer yet")

	hold.Release()
	check(t, <-sent)
	check(t, f.account.Health())
}
