package oc

import (
	"testing"
	"time"
)

func TestACommitWaitsNoLongerThanTheTTL(t *testing.T) {
	for _, c := range []struct{ ttl, queued, want time.Duration }{
		{time.Hour, 0, time.Hour},
		{time.Hour, 20 * time.Minute, 40 * time.Minute},
		{time.Hour, 2 * time.Hour, commitGrace},
		{3 * time.Second, 0, 3 * time.Second},
		{3 * time.Second, time.Minute, 3 * time.Second},
	} {
		w, first := newWaits(c.ttl), time.UnixMilli(1e12)
		var waited time.Duration
		for waited < 2*c.ttl {
			delay, again := w.next("id", first.Add(-c.queued), first.Add(waited))
			if !again {
				break
			}
			waited += delay
		}
		if waited < c.want || waited >= c.want+minCommitWait {
			t.Errorf("%+v: waited %s", c, waited)
		}
	}
}
