package chaos

import (
	"context"
	"encoding/base64"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stokerhq/stoker/internal/messaging"
	"github.com/stokerhq/stoker/test/model"
)

const (
	apiToken = "the-token-of-the-model-test"

	// requestWait is long enough for most jobs, and too short for those of a stalled worker.
	requestWait = Lease / 2
)

var routeURL = regexp.MustCompile(`url=(http://127\.0\.0\.1:\d+/v1/jobs)`)

// sender sends a history's messages: some to the queue, some by HTTP and some
// both ways. What gets a 200 or a 202 is never sent again, so the model misses
// any such job that the workers lose.
type sender struct {
	trial *Trial
	rand  *rand.Rand

	requests sync.WaitGroup
	open     atomic.Int64

	// Requests, by how they ended.
	ended, stored, cutOff, refused atomic.Int64
}

// send is the [model.Player]'s way to the workers.
func (s *sender) send(ctx context.Context, step model.Step, text string) error {
	const byHTTP, bothWays = 0.3, 0.15
	choice := s.rand.Float64()
	// A request may be slow or be repeated.
	if step.Timed() || choice >= byHTTP+bothWays {
		return s.enqueue(ctx, text)
	}
	body := text
	if step.Base64 {
		decoded, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			return err
		}
		body = string(decoded)
	}
	slot := s.rand.IntN(len(s.trial.Proxies))
	wait := time.Duration(0)
	if s.rand.IntN(4) > 0 {
		wait = requestWait
		step.NoteAwaited()
	}

	s.open.Add(1)
	s.requests.Go(func() {
		defer s.open.Add(-1)
		accepted := s.post(ctx, slot, wait, body)
		if accepted || choice >= byHTTP {
			return
		}
		if err := s.enqueue(ctx, text); err != nil && ctx.Err() == nil {
			s.trial.t.Errorf("fall back to the queue: %v", err)
		}
	})
	if choice >= byHTTP {
		return s.enqueue(ctx, text)
	}
	return nil
}

func (s *sender) enqueue(ctx context.Context, text string) error {
	return messaging.Open(s.trial.account, model.Queue).Send(ctx, text, 0)
}

// post reports whether a worker said that the jobs are stored.
func (s *sender) post(ctx context.Context, slot int, wait time.Duration, body string) bool {
	fleet := s.trial.Fleet
	fleet.mu.Lock()
	w := fleet.workers[slot]
	alive := w.killed.IsZero()
	fleet.mu.Unlock()
	found := routeURL.FindStringSubmatch(w.Stderr())
	if found == nil || !alive { // Its port may be another program's by now.
		return false
	}

	request, err := http.NewRequestWithContext(ctx, http.MethodPost, found[1]+"?wait="+wait.String(), strings.NewReader(body))
	if err != nil {
		s.trial.t.Error(err)
		return false
	}
	request.Header.Set("Authorization", "Bearer "+apiToken)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.cutOff.Add(1)
		return false
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(response.Body) // The status alone is the promise.

	switch response.StatusCode {
	case http.StatusOK:
		s.ended.Add(1)
		return true
	case http.StatusAccepted:
		s.stored.Add(1)
		return true
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		s.refused.Add(1)
	default:
		s.trial.t.Errorf("a valid request got %s: %s", response.Status, reply)
	}
	return false
}

// report logs how the requests ended, and fails the test if the route took none.
func (s *sender) report() {
	t := s.trial.t
	t.Helper()
	t.Logf("requests: %d got 200, %d got 202, %d got 429 or 503, and %d were cut off by a kill", s.ended.Load(), s.stored.Load(), s.refused.Load(), s.cutOff.Load())
	if s.ended.Load()+s.stored.Load() == 0 {
		t.Error("no request was accepted")
	}
}
