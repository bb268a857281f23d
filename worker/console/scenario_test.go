package console

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stokerhq/stoker/internal/collection"
	"github.com/stokerhq/stoker/internal/control"
	"github.com/stokerhq/stoker/internal/messaging"
	"github.com/stokerhq/stoker/internal/parallel"
	"github.com/stokerhq/stoker/internal/sleep"
	"github.com/stokerhq/stoker/internal/status"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/test/proxy"
	"github.com/stokerhq/stoker/test/rig"
)

// noticeWithin is how long the summary may say that all is well once jobs cannot be applied.
const noticeWithin = 5 * time.Second

// reading is the summary at one moment.
type reading struct {
	at time.Time
	status.Summary
}

// read takes the summary twice a second until done accepts one, and returns them all.
func (f *fixture) read(what string, done func(reading) bool) (readings []reading) {
	f.t.Helper()
	began := time.Now()
	for {
		s := call[state](f, "/api/state", nil)
		r := reading{s.Now, s.Verdict}
		if len(readings) == 0 || readings[len(readings)-1].Summary != r.Summary {
			f.t.Logf("%s, %4.1f s: %s", what, time.Since(began).Seconds(), r.Sentence)
		}
		readings = append(readings, r)
		if done(r) {
			return readings
		}
		if time.Since(began) > rig.Patience {
			f.t.Fatalf("gave up on %s", what)
		}
		time.Sleep(500 * time.Millisecond)
	}
}

func isWell(r reading) bool { return r.Level == status.Well }

// readTrouble reads the summary during a fault that has just begun, until it has
// said for some time that a resource is failing. It must never take that back.
func (f *fixture) readTrouble(resource string, steadyFor time.Duration) {
	f.t.Helper()
	began := time.Now()
	var failingSince time.Time
	f.read("the fault", func(r reading) bool {
		failing := strings.Contains(r.Sentence, "Storage is failing")
		switch {
		case isWell(r) && r.at.Sub(began) > noticeWithin, strings.Contains(r.Sentence, "add replicas"), !failing && !failingSince.IsZero():
			f.t.Errorf("%s into the fault: %s", r.at.Sub(began), r.Sentence)
		case failing && failingSince.IsZero() && strings.Contains(r.Sentence, resource):
			failingSince = r.at
		}
		return !failingSince.IsZero() && r.at.Sub(failingSince) > steadyFor
	})
}

// trickle sends a job four times a second until the test ends.
func (f *fixture) trickle(args jobs.Args) {
	producer := jobs.NewProducer(f.direct, jobs.DefaultQueue)
	f.background(func(ctx context.Context) {
		for sleep.For(ctx, 250*time.Millisecond) == nil {
			if _, err := producer.Send(ctx, args); err != nil && ctx.Err() == nil {
				f.t.Error(err)
			}
		}
	})
}

// flood sends n messages of one job each.
func (f *fixture) flood(n int, tenant string) {
	queue := messaging.Open(f.direct, jobs.DefaultQueue)
	f.check(parallel.Each(f.t.Context(), 16, n, func(ctx context.Context, i int) error {
		return queue.Send(ctx, fmt.Sprintf(`{"id":"%s-%d","type":"test.note","data":{"tenant":%[1]q}}`, tenant, i), 0)
	}))
}

// hang leaves every call unanswered until the function that it returns is called.
func (f *fixture) hang() (end func()) {
	ended := make(chan struct{})
	f.Proxy.Intercept(func(c *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
		select {
		case <-ended:
		case <-c.Context().Done():
		}
		return forward()
	})
	end = sync.OnceFunc(func() { close(ended) })
	f.t.Cleanup(end)
	return end
}

// failWrites fails the writes of items, and no read.
func (f *fixture) failWrites(code int, reason string) (end func()) {
	return f.Proxy.Intercept(func(c *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
		if c.Resource == collection.Table && c.Writes() {
			return c.Fail(code, reason)
		}
		return forward()
	})
}

// slowDeletes lets a backlog drain at a known rate, whatever the machine's speed.
func (f *fixture) slowDeletes(perSecond int) {
	ticker := time.NewTicker(time.Second / time.Duration(perSecond))
	f.t.Cleanup(ticker.Stop)
	f.Proxy.Intercept(func(c *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
		if c.Operation == proxy.DeleteMessage {
			select {
			case <-ticker.C:
			case <-f.t.Context().Done():
			}
		}
		return forward()
	})
}

func (f *fixture) pause(pauses ...control.Pause) {
	f.t.Helper()
	for _, p := range pauses {
		f.check(control.New(f.direct).Pause(f.t.Context(), p))
	}
}

func (f *fixture) wantNoBacklog() {
	f.t.Helper()
	depth, _, err := messaging.Open(f.direct, jobs.DefaultQueue).Depth(f.t.Context())
	if err != nil || depth >= 100 {
		f.t.Errorf("%d messages are queued; %v", depth, err)
	}
}

var homePage = jobs.Item{Tenant: "north", Type: "Page", ID: "home"}

func titled(title string) jobs.Save {
	return jobs.Save{Item: homePage, Fields: jobs.Fields{"title": title}}
}

func TestAfterAnOutageAllIsWellOnlyOnceItsBacklogIsGone(t *testing.T) {
	const messages = 400
	f := newFixture(t, Config{})
	f.work()
	f.read("an idle worker", isWell)
	f.Proxy.SetOutage(proxy.Unreachable)
	f.readTrouble(jobs.DefaultQueue, time.Second)
	f.flood(messages, "north")
	f.slowDeletes(100)
	f.Proxy.SetOutage(proxy.NoOutage)
	f.read("the recovery", isWell)
	f.wantNoBacklog()
}

func TestAHangIsNoticedAndEveryPanelIsCurrentSoonAfterIt(t *testing.T) {
	f := newFixture(t, Config{})
	f.work()
	f.read("an idle worker", isWell)
	end := f.hang()
	f.readTrouble(jobs.DefaultQueue, 4*time.Second)
	end()
	f.pause(control.Pause{Tenant: "north"})
	f.until("the pause", func(s state) bool { return s.Pauses.Total == 1 })
	f.read("the recovery", isWell)
}

func TestWritesThatFailWhileReadsWorkAreASteadyOutage(t *testing.T) {
	t.Parallel()
	for code, reason := range map[int]string{http.StatusInternalServerError: "InternalError", http.StatusForbidden: "AuthorizationPermissionMismatch"} {
		t.Run(reason, func(t *testing.T) {
			f := newFixture(t, Config{}, withContent)
			f.work()
			f.trickle(titled("Welcome"))
			f.read("a busy worker", isWell)
			end := f.failWrites(code, reason)
			f.readTrouble(collection.Table, 6*time.Second)
			end()
			f.read("the recovery", isWell)
		})
	}
}

func TestABurstIsSaidToDrainWithATimeThatIsAboutRight(t *testing.T) {
	const perSecond = 40
	f := newFixture(t, Config{})
	f.work()
	f.read("an idle worker", isWell)
	f.slowDeletes(perSecond)
	f.flood(700, "north")
	turned := time.Now()
	queue := messaging.Open(f.direct, jobs.DefaultQueue)
	readings := f.read("the burst", func(reading) bool {
		depth, _, err := queue.Depth(t.Context())
		f.check(err)
		return depth == 0
	})

	// An estimate is compared with the rate that the proxy allows. The real end
	// would not do, since no estimate can foresee a stall of the machine.
	estimate := regexp.MustCompile(`backlog of (\d+) messages .* gone in about (\w+)`)
	var ratios []float64
	for _, r := range readings {
		if r.at.Sub(turned) > noticeWithin && (strings.Contains(r.Sentence, "growing") || strings.Contains(r.Sentence, "add replicas")) {
			t.Errorf("%s after the turn: %s", r.at.Sub(turned), r.Sentence)
		}
		match := estimate.FindStringSubmatch(r.Sentence)
		if match == nil {
			continue
		}
		backlog, err := strconv.ParseFloat(match[1], 64)
		f.check(err)
		said, err := time.ParseDuration(match[2])
		f.check(err)
		ratios = append(ratios, said.Seconds()/(backlog/perSecond))
	}
	if len(ratios) == 0 {
		t.Fatal("no time was given")
	}
	slices.Sort(ratios)
	if median := ratios[len(ratios)/2]; ratios[0] < 0.5 || median > 2 {
		t.Errorf("the times given were these multiples of what the backlog needs: %.2f", ratios)
	}
}

func TestAPauseIsNamedExactlyWhenItsJobsWait(t *testing.T) {
	f := newFixture(t, Config{})
	f.pause(control.Pause{Tenant: "idle"}, control.Pause{Tenant: "south"})
	f.work()
	f.trickle(note{Tenant: "north"})
	readings := f.read("idle pauses", isWell)
	f.flood(150, "south")
	readings = append(readings, f.read("the paused jobs", func(r reading) bool {
		return strings.Contains(r.Sentence, `The pause of tenant "south" holds 150 jobs`)
	})...)
	for _, r := range readings {
		if strings.Contains(r.Sentence, "idle") {
			t.Errorf("the idle pause is named: %s", r.Sentence)
		}
	}
}
