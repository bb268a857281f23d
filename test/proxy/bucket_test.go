package proxy

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAPartitionUnderPressurePassesItsRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Proxy
		p.SetThrottle(Throttle{RowsPerSecond: AzureRowsPerSecond})
		call := &Call{Resource: "Things", Partition: "p", rows: make([]row, 100)}
		passed := 0
		for range 10_000 {
			if p.throttler.admit(call, time.Now()) {
				passed += len(call.rows)
			}
			time.Sleep(time.Millisecond)
		}
		// Ten seconds, and the burst of one more.
		if want := 11 * AzureRowsPerSecond; passed < want-100 || passed > want+100 {
			t.Errorf("%d rows passed, want about %d", passed, want)
		}
	})
}
