package worker

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

const testWeight = 10 << 10

// fill takes messages until the window has no room.
func fill(w *window) (held []*message) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	for n := 1; n > 0; {
		n = w.await(ctx, testWeight, func() bool { cancel(); return false })
		for range n {
			m := &message{weight: testWeight, received: time.Now()}
			w.take(m)
			held = append(held, m)
		}
	}
	return held
}

func TestTheWindowFollowsHowFastMessagesAreFinished(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWindow(liveBytes, 30*time.Second)
		rounds := func(took time.Duration, finished bool) (held int) {
			for range 20 {
				messages := fill(w)
				held = w.bytes()
				time.Sleep(took)
				for _, m := range messages {
					w.release(m, finished)
				}
			}
			return held
		}
		if held := rounds(time.Second, true); held > liveBytes || held < liveBytes*9/10 {
			t.Errorf("a quick worker holds %d bytes, want nearly %d", held, liveBytes)
		}
		if held := rounds(time.Minute, false); held < liveBytes*9/10 {
			t.Errorf("giving messages back shrank the window to %d", held)
		}
		if held := rounds(10*time.Second, true); held > smallestWindow || held == 0 {
			t.Errorf("a slow worker holds %d bytes, want at most %d", held, smallestWindow)
		}
	})
}

func TestAMessageLargerThanTheWindowPassesAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, huge := newWindow(bulkBytes, time.Second), &message{weight: 2 * bulkBytes}
		w.take(huge)
		room := make(chan int, 1)
		go func() { room <- w.await(t.Context(), huge.weight, func() bool { return false }) }()
		if synctest.Wait(); len(room) > 0 {
			t.Fatal("a full window had room")
		}
		w.release(huge, true)
		if n := <-room; n != 1 {
			t.Errorf("room for %d, want 1", n)
		}
	})
}

func TestStalledMessagesMakeRoomUpToTheLimit(t *testing.T) {
	w := newWindow(bulkBytes, time.Second)
	var all []*message
	for more := fill(w); len(more) > 0; more = fill(w) {
		for _, m := range more {
			w.setAside(m, true)
		}
		all = append(all, more...)
	}
	if held := w.bytes(); held > bulkBytes || held < bulkBytes*9/10 {
		t.Errorf("%d bytes are held, want nearly %d", held, bulkBytes)
	}
	for _, m := range all {
		w.release(m, true)
	}
	late := fill(w)[0]
	if w.release(late, true); w.setAside(late, true) || w.total.stalled != 0 {
		t.Errorf("%d bytes stay stalled", w.total.stalled)
	}
}

// A stalled batch parks its messages whenever the dispatcher notices, so also while they leave, or after.
func TestAMessageLeavesNothingInTheWindowWheneverItIsSetAside(t *testing.T) {
	for parkAfter := range 3 {
		w, m := newWindow(bulkBytes, time.Second), &message{weight: testWeight}
		for i, step := range []func(*message){w.take, w.leave, func(m *message) { w.release(m, true) }} {
			step(m)
			if i >= parkAfter {
				w.setAside(m, true)
			}
			if w.total != m.usage || w.total.stalled > w.total.held {
				t.Errorf("stalled from step %d: after step %d the window counts %+v, and its only message %+v", parkAfter, i, w.total, m.usage)
			}
		}
		if w.total != (usage{}) {
			t.Errorf("stalled from step %d: %+v stays in the window", parkAfter, w.total)
		}
	}
}

func TestOnlyAQuickWorkerKeepsItsFloodBuffer(t *testing.T) {
	limitAfter := func(took time.Duration) int {
		w := newWindow(liveBytes, 30*time.Second)
		for _, m := range fill(w) {
			m.received = time.Now().Add(-took)
			w.release(m, true)
		}
		return w.floodLimit()
	}
	if quick, slow := limitAfter(0), limitAfter(10*time.Second); quick < liveBytes || slow != 0 {
		t.Errorf("the limit is %d bytes for a quick worker, and %d for a slow one", quick, slow)
	}
}

func TestNoMessageOvertakesAJobOfItsOwnTenants(t *testing.T) {
	o := &floodBuffer{tenants: map[string]int{}}
	waits := func(tenants ...string) bool {
		_, _, added := o.add(1, tenants, "flood")
		return added
	}
	if waits("north") || !waits("flood", "north") || !waits("north") || waits("south") {
		t.Error("north must wait once it shares a message with the flood, and south must not")
	}
	if !waits(anyTenant) || !waits("south") {
		t.Error("a message overtook one whose tenants are unknown")
	}
}

func TestTheFloodBufferTakesItsMemoryFromTheWindow(t *testing.T) {
	w := newWindow(liveBytes, time.Minute)
	w.cede(liveBytes / 2)
	fill(w)
	if held := w.bytes(); held == 0 || held > liveBytes/2 {
		t.Errorf("%d bytes are held, want at most %d", held, liveBytes/2)
	}
}
