// Package api serves POST /v1/jobs, which takes jobs and Event Grid's
// deliveries, hands them to a worker, and answers with their outcomes.
package api

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"

	"github.com/stokerhq/stoker/internal/bearer"
	"github.com/stokerhq/stoker/internal/intake"
	"github.com/stokerhq/stoker/internal/wire"
)

// Path is the one route.
const Path = "/v1/jobs"

// The limits of the route.
const (
	// MaxBody is the largest request, in bytes.
	MaxBody = wire.MaxPayload

	// MaxJobs is the most jobs in one request. It is Event Grid's largest batch.
	MaxJobs = 5000

	// MaxWait is the longest that a sender may ask to wait.
	MaxWait = time.Minute

	// MaxRequests is the most requests that are being stored or waited for at a time.
	MaxRequests = 1024

	// maxStoring is the most jobs that are being checked or stored at a time. A job
	// takes about a kilobyte meanwhile, however few bytes it has of the body.
	maxStoring = 2 * MaxJobs

	// transferTimeout is how long a sender may take over its request, and again over the reply.
	transferTimeout = 30 * time.Second

	// maxDiscarded is how much of a refused request's body is read after the reply.
	maxDiscarded = 8 * MaxBody
)

// SubmitFunc stores the jobs of a request. It is the Submit method of a worker's intake.
type SubmitFunc func(context.Context, intake.Request) (*intake.Ticket, error)

// route is the handler of [Path].
type route struct {
	submit   SubmitFunc
	tokens   bearer.Tokens
	bodies   *bodyBudget
	requests *semaphore.Weighted
	storing  *semaphore.Weighted
	metrics  *metrics
}

func newRoute(submit SubmitFunc, accepted bearer.Tokens, registry prometheus.Registerer) *route {
	return &route{
		submit:   submit,
		tokens:   accepted,
		bodies:   newBodyBudget(),
		requests: semaphore.NewWeighted(MaxRequests),
		storing:  semaphore.NewWeighted(maxStoring),
		metrics:  newMetrics(registry),
	}
}

// reply is a status and a body that is sent as JSON.
type reply struct {
	status int
	body   any
}

// Problem is the body of every status from 400 up.
type Problem struct {
	Error string `json:"error"`

	// Jobs lists the invalid jobs, if those are the cause.
	Jobs intake.InvalidJobs `json:"jobs,omitempty"`
}

func refuse(status int, format string, args ...any) reply {
	return reply{status, Problem{Error: fmt.Sprintf(format, args...)}}
}

func (rt *route) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	began := time.Now()
	rt.metrics.open.Inc()
	defer rt.metrics.open.Dec()

	rep := rt.replyTo(w.Header(), r)
	rt.metrics.observe(rep.status, time.Since(began))
	rep.write(w)

	// Many senders read no reply until they have sent their whole body, and would
	// see a broken connection in place of the refusal.
	_, _ = io.CopyN(io.Discard, r.Body, maxDiscarded)
}

// write sends the reply. Its errors mean that the sender has left, so there is nobody to tell.
func (rep reply) write(w http.ResponseWriter) {
	body, _ := json.Marshal(rep.body, wire.Lenient()) // plain fields
	body = append(body, '\n')

	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("Content-Length", strconv.Itoa(len(body)))
	header.Set("X-Content-Type-Options", "nosniff")
	switch rep.status {
	case http.StatusUnauthorized:
		header.Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		header.Set("Retry-After", "1")
	}
	if rep.status >= http.StatusBadRequest {
		header.Set("Connection", "close") // Otherwise the server waits for the rest of the body before it replies.
	}

	controller := http.NewResponseController(w)
	_ = controller.SetWriteDeadline(time.Now().Add(transferTimeout))
	w.WriteHeader(rep.status)
	_, _ = w.Write(body)
	_ = controller.Flush()
}

func (rt *route) replyTo(header http.Header, r *http.Request) reply {
	switch {
	case r.URL.Path != Path:
		return refuse(http.StatusNotFound, "the only route is POST %s", Path)
	case !rt.tokens.Accept(tokenOf(r)):
		return refuse(http.StatusUnauthorized, `the token is missing or wrong; send "Authorization: Bearer TOKEN" with one that the worker has as --api-token`)
	case isCloudEventsHandshake(r):
		return allowCloudEvents(header, r)
	case r.Method != http.MethodPost:
		header.Set("Allow", http.MethodPost)
		return refuse(http.StatusMethodNotAllowed, "send jobs with POST")
	}
	return rt.post(r)
}

func (rt *route) post(r *http.Request) reply {
	query := r.URL.Query()
	wait, err := parseWait(query.Get("wait"))
	if err != nil {
		return refuse(http.StatusBadRequest, "%v", err)
	}
	body, release, err := rt.bodies.read(r)
	defer release()
	if err != nil {
		return refusalOf(err)
	}
	// A place is taken only now, so that a sender who is slow to send its body holds none.
	if !rt.requests.TryAcquire(1) {
		return refuse(http.StatusTooManyRequests, "the worker has %d requests under way; try again, or use the queue", MaxRequests)
	}
	defer rt.requests.Release(1)
	defer protectConnection(r.Context())()

	pack, err := parseJobs(body)
	if err != nil {
		return refusalOf(err)
	}
	if isEventGridHandshake(pack) {
		return echoValidationCode(pack[0])
	}
	request := intake.Request{Jobs: pack, Queue: query.Get("queue"), Wait: wait, Unchecked: isFromEventGrid(r)}
	ticket, err := rt.store(r.Context(), request)
	if err != nil {
		return refusalOf(err)
	}
	rt.metrics.jobs.Add(float64(len(pack)))
	release() // The worker's window accounts for the jobs from here on.

	answers, ended := ticket.Wait(r.Context())
	if !ended {
		return reply{http.StatusAccepted, answers}
	}
	return reply{http.StatusOK, answers}
}

func (rt *route) store(ctx context.Context, request intake.Request) (*intake.Ticket, error) {
	jobs := int64(len(request.Jobs))
	if !rt.storing.TryAcquire(jobs) {
		return nil, intake.ErrBusy
	}
	defer rt.storing.Release(jobs)
	return rt.submit(ctx, request)
}

func parseWait(text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	wait, err := time.ParseDuration(text)
	if err != nil || wait < 0 || wait > MaxWait {
		return 0, fmt.Errorf(`"wait" is %.40q; it must be a duration of up to %.0fs, such as 10s or 500ms`, text, MaxWait.Seconds())
	}
	return wait, nil
}

var (
	errUnreadable  = errors.New("the body cannot be read")
	errTooManyJobs = fmt.Errorf("the request holds over %d jobs; send them in several", MaxJobs)
)

// byteOrderMark is what some .NET writers put before their JSON.
const byteOrderMark = "\uFEFF"

func parseJobs(body []byte) ([]*wire.Envelope, error) {
	pack, err := wire.Unpack(bytes.TrimPrefix(body, []byte(byteOrderMark)))
	switch {
	case len(pack) > MaxJobs || errors.Is(err, wire.ErrPackTooLong):
		return nil, errTooManyJobs
	case err != nil:
		return nil, fmt.Errorf("%w: %w", errUnreadable, err)
	}
	return pack, nil
}

// refusalOf returns the reply to a request that failed with err.
func refusalOf(err error) reply {
	if invalid, ok := errors.AsType[intake.InvalidJobs](err); ok {
		return reply{http.StatusBadRequest, Problem{Error: invalid.Error(), Jobs: invalid}}
	}
	switch {
	case errors.Is(err, errUnreadable), errors.Is(err, intake.ErrUnknownQueue):
		return refuse(http.StatusBadRequest, "%.500v", err)
	case errors.Is(err, errBodyTooLarge), errors.Is(err, errTooManyJobs):
		return refuse(http.StatusRequestEntityTooLarge, "%v", err)
	case errors.Is(err, intake.ErrBusy):
		return refuse(http.StatusTooManyRequests, "%v; try again, or use the queue", err)
	}
	return refuse(http.StatusServiceUnavailable, "the jobs may not be stored, so send them again, here or to the queue: %v", err)
}
