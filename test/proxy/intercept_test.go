package proxy_test

import (
	"context"
	"testing"

	"github.com/stokerhq/stoker/test/proxy"
	"github.com/stokerhq/stoker/test/rig"
)

func TestAHookAnswersACallItselfUntilRemoved(t *testing.T) {
	f := newFixture(t)
	remove := f.Proxy.Intercept(func(c *proxy.Call, _ func() *proxy.Reply) *proxy.Reply {
		return c.FailOperation(1, 412, "UpdateConditionNotSatisfied")
	})
	wantError(t, f.add("p", "r", nil), 412, "UpdateConditionNotSatisfied")
	wantInnerError(t, f.submit(inserts("p", 2, nil)...), 1, 412, "UpdateConditionNotSatisfied")
	remove()
	must(t, f.add("p", "r", nil))
	equal(t, "rows", f.stored(), []string{"p/r"})
}

func TestAWriteHeldBeforeLandsOnReleaseThoughItsSenderHasGone(t *testing.T) {
	f := newFixture(t)
	hold := f.Proxy.HoldBefore((*proxy.Call).Writes)
	ctx, cancel := context.WithCancel(t.Context())
	sent := make(chan error, 1)
	go func() {
		_, err := f.table.AddEntity(ctx, entity("p", "held", nil), nil)
		sent <- err
	}()
	rig.Eventually(t, "the write to be held", hold.Reached)
	cancel()
	wantDropped(t, <-sent)
	must(t, f.add("p", "next", nil))
	equal(t, "rows", f.stored(), []string{"p/next"})

	hold.Release()
	rig.Eventually(t, "the write to land", func() bool { return len(f.stored()) == 2 })
}

func TestAWriteHeldAfterHasLandedWhileItsSenderWaits(t *testing.T) {
	f := newFixture(t)
	hold := f.Proxy.HoldAfter((*proxy.Call).Writes)
	sent := make(chan error, 1)
	go func() { sent <- f.add("p", "held", nil) }()
	rig.Eventually(t, "the reply to be held", hold.Reached)
	equal(t, "rows", f.stored(), []string{"p/held"})
	equal(t, "replies", len(sent), 0)
	hold.Release()
	must(t, <-sent)
}

func TestClosingAbandonsAHeldCall(t *testing.T) {
	f := newFixture(t)
	hold := f.Proxy.HoldBefore((*proxy.Call).Writes)
	sent := make(chan error, 1)
	go func() { sent <- f.add("p", "held", nil) }()
	rig.Eventually(t, "the write to be held", hold.Reached)
	must(t, f.Proxy.Close())
	wantDropped(t, <-sent)
	equal(t, "rows", f.stored(), nil)
}
