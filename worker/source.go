package worker

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/stokerhq/stoker/internal/control"
	"github.com/stokerhq/stoker/internal/messaging"
)

// A queue can only be polled. The pause between polls grows from the first of
// these to the second while it stays empty.
const (
	busyPoll = 20 * time.Millisecond
	idlePoll = 500 * time.Millisecond
)

// source is one queue that the worker reads.
type source struct {
	queue      *messaging.Queue
	dispatcher *dispatcher
	window     *window      // its own, so that one queue's backlog cannot crowd out another
	flood      *floodBuffer // nil unless it is a live queue

	// streaming is set while more messages are known to be on their way, so
	// that lanes gain by waiting for them.
	streaming atomic.Bool

	// backlogged is set if the last receive got all the messages that it asked for.
	backlogged atomic.Bool

	// waited is the longest that a message received since the last measurement
	// had been queued, in whole seconds. Peeking cannot see those.
	waited atomic.Int64

	backlog    atomic.Pointer[control.Backlog] // nil if the last measurement failed
	unfinished unfinished

	lettingGo *semaphore.Weighted // calls that delete or give back a message

	handover handover

	wake chan struct{} // a message has just been made visible

	pollWaiting chan struct{} // a parked job may be due before the next poll
}

func newSource(queue *messaging.Queue, d *dispatcher, w *window) *source {
	const maxLettingGo = 2 * messaging.MaxReceive // so that deletes keep up with receives
	return &source{
		queue: queue, dispatcher: d, window: w, lettingGo: semaphore.NewWeighted(maxLettingGo),
		wake: make(chan struct{}, 1), pollWaiting: make(chan struct{}, 1),
	}
}

func (s *source) setStreaming(streaming bool) {
	if s.streaming.Swap(streaming) && !streaming {
		s.dispatcher.poke()
	}
}

func (s *source) noteWait(m *message) {
	s.waited.Store(max(s.waited.Load(), int64(time.Since(m.queued())/time.Second)))
}

// heldBytes is the weight of all the messages held.
func (w *Worker) heldBytes() (held int) {
	for _, s := range w.sources {
		if s.flood != nil {
			held += s.flood.size()
		}
		held += s.window.bytes()
	}
	if w.intake != nil {
		held += w.intake.window.bytes()
	}
	return held
}

// receive reads a queue until the worker stops, and returns when it holds none of its messages.
func (w *Worker) receive(p phases, s *source) {
	var held sync.WaitGroup
	defer held.Wait()
	// A call that is cut off may still hide messages, so it gets a moment to finish.
	calls, cancel := outlive(p.fetch, 2*time.Second)
	defer cancel()

	typical := 128 << 10 // the weight of a message: a full pack, until known
	pauses := growing(busyPoll, idlePoll, 1.25, 0)
	pause := idlePoll
	for {
		var flooder string
		n := s.window.await(p.fetch, typical, func() bool {
			s.setStreaming(false)
			flooder = s.flooder()
			return flooder != ""
		})
		if n == 0 || s.handover.await(p.fetch) != nil {
			return
		}
		if s.dispatcher.yielding() {
			n = min(n, max(yieldBytes/typical, 1))
		}
		received := w.fetch(calls, s, n)
		var messages, excess []*message
		for _, m := range received {
			if w.divert(p, m, flooder, &held) {
				continue
			}
			if len(excess) > 0 || flooder != "" && s.window.crowded() {
				excess = append(excess, m)
				continue
			}
			w.enterWindow(m)
			messages = append(messages, m)
		}
		if len(messages) > 0 {
			total := 0
			for _, m := range messages {
				total += m.weight
			}
			typical = (typical + total/len(messages)) / 2
		}
		// Polling fast for jobs that only go back would keep them from the replica that serves them.
		diverted := len(messages) < len(received)
		if diverted || slices.ContainsFunc(messages, (*message).servedHere) {
			pauses.Reset()
			pause = pauses.NextBackOff()
		}
		s.backlogged.Store(len(received) == n)
		s.setStreaming(len(received) == n && flooder == "")
		w.begin(p, messages, &held)
		w.overtakeInTurn(p, excess, &held)
		if len(received) < n {
			select {
			case <-time.After(pause):
				pause = max(pause, pauses.NextBackOff())
			case <-s.wake:
			case <-p.fetch.Done():
			}
		}
	}
}

// enterWindow decodes a message, and counts it against its window.
func (w *Worker) enterWindow(m *message) {
	w.parse(m)
	m.source.noteWait(m)
	m.source.window.take(m)
}

// fetch receives up to n messages, and leaves them to be parsed. It makes no
// call while the queue is failing, and few while it is quiet.
//
// If one call cannot bring so many, it makes several at once. Their messages are
// sorted by age, which the queue gives only in whole seconds.
func (w *Worker) fetch(ctx context.Context, s *source, n int) []*message {
	if w.queueFailing(s) || w.skipsPoll(s) {
		return nil
	}
	var calls sync.WaitGroup
	replies := make([][]*message, (n+messaging.MaxReceive-1)/messaging.MaxReceive)
	for i := range replies {
		calls.Go(func() { replies[i] = w.fetchOnce(ctx, s, n/len(replies)) })
	}
	calls.Wait()
	messages := slices.Concat(replies...)
	slices.SortStableFunc(messages, func(a, b *message) int { return a.raw.Queued.Compare(b.raw.Queued) })
	return messages
}

func (w *Worker) fetchOnce(ctx context.Context, s *source, n int) []*message {
	received, err := s.queue.Receive(ctx, n, w.cfg.Visibility)
	if err != nil && ctx.Err() == nil {
		w.log.Warn("cannot receive", "queue", s.queue.Name, "error", err)
	}
	messages := make([]*message, len(received))
	for i, raw := range received {
		messages[i] = newMessage(s, raw)
	}
	return messages
}

// begin starts a goroutine for each message, and queues their jobs together.
func (w *Worker) begin(p phases, messages []*message, held *sync.WaitGroup) {
	var tasks []*task
	for _, m := range messages {
		w.uses[m.source.queue.Name].note()
		release := m.source.unfinished.take(m)
		var done <-chan struct{}
		switch {
		case m.expiring(w.cfg.Visibility):
			done = goDone(func() { m.wait = &postponement{cause: waitExpiring} })
		case m.content.Note.Payload != "" || m.suspect():
			done = goDone(func() { w.runSlowly(p, m) })
		default:
			done = expect(m.tasks)
			tasks = append(tasks, m.tasks...)
		}
		held.Go(func() {
			w.hold(p.cleanup, m, done)
			release()
		})
	}
	w.submit(tasks)
}

func goDone(do func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		do()
	}()
	return done
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
