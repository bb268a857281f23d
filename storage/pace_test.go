package storage

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"
)

// drive sends full transactions for a while to a partition that takes limit
// rows a second. It returns the rows a second that got through, and the share
// of calls that were refused.
func drive(t *testing.T, p *pace, limit rate.Limit, d time.Duration) (throughput, refused float64) {
	t.Helper()
	service := rate.NewLimiter(limit, int(limit))
	var calls, failures float64
	for end := time.Now().Add(d); time.Now().Before(end); calls++ {
		if err := p.wait(t.Context(), MaxTransactionRows); err != nil {
			t.Fatal(err)
		}
		time.Sleep(10 * time.Millisecond)
		if service.AllowN(time.Now(), MaxTransactionRows) {
			p.observe(nil)
		} else {
			failures++
			p.observe(&Error{Status: http.StatusServiceUnavailable})
		}
	}
	return (calls - failures) * MaxTransactionRows / d.Seconds(), failures / calls
}

func TestThePaceSettlesNearTheLimitAndClimbsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p pace
		for _, limit := range []rate.Limit{2000, 200} {
			if throughput, refused := drive(t, &p, limit, time.Minute); throughput < 0.9*float64(limit) || refused > 0.2 {
				t.Errorf("under a limit of %v: %.0f rows a second, and %.0f%% of calls refused", limit, throughput, 100*refused)
			}
		}
		drive(t, &p, 1e6, 15*time.Second)
		if p.limiter != nil {
			t.Errorf("with the limit lifted, the pace is still %v", p.limiter.Limit())
		}
	})
}

func TestCallsThrottledTogetherLowerThePaceOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p pace
		for range 32 {
			p.observe(&Error{Status: http.StatusServiceUnavailable})
		}
		if got := p.limiter.Limit(); got < partitionTarget*paceDown-1 {
			t.Errorf("the pace fell to %v", got)
		}
	})
}
