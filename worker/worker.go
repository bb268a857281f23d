// Package worker takes jobs from queues and hands them to handlers: receiving,
// renewing, batching, retrying, dead letters, results, schedules and metrics.
// It knows no job type.
//
// A handler may see a job more than once, late, and at the same time as
// another replica does. It must make the effect happen once, with conditional writes.
package worker

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/stokerhq/stoker/internal/control"
	"github.com/stokerhq/stoker/internal/dead"
	"github.com/stokerhq/stoker/internal/jobtype"
	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/internal/messaging"
	"github.com/stokerhq/stoker/internal/result"
	"github.com/stokerhq/stoker/internal/waiting"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
)

// Config is how a worker runs. Only Account is required.
type Config struct {
	Account *storage.Account

	// Queues default to [jobs.DefaultQueue].
	Queues []string

	// BulkQueue, by default [jobs.BulkQueue], yields to the others.
	BulkQueue string

	// Visibility is how long a message stays hidden if its worker dies. The
	// default is 30 seconds. Leases are renewed, so jobs may take longer.
	Visibility time.Duration

	// Timeout is how long a handler may take, not counting time lost to
	// throttling or outages. The default is a minute.
	Timeout time.Duration

	// Grace is how long running handlers may go on after [Worker.Run]'s
	// context ends. The default is 20 seconds; giving messages back takes up to 8 more.
	Grace time.Duration

	// Drain makes [Worker.Run] return once the queues are empty. Jobs that
	// are parked for later stay where they are.
	Drain bool

	// VerifySchema makes a missing table, queue or container an error, instead of creating it.
	VerifySchema bool

	// History is how long the built-in handlers keep an item's version after it
	// was replaced. The default is 720 hours, and a negative value keeps none.
	History time.Duration

	// Events says where changes are announced. By default they are not.
	Events Events

	// Logger defaults to [slog.Default].
	Logger *slog.Logger

	// Metrics is what /metrics serves. Give it to [storage.Config] as well.
	Metrics *prometheus.Registry

	// Tracing, if set, gets a span for each job.
	Tracing trace.TracerProvider
}

// Worker runs jobs. Register handlers and schedules, then call [Worker.Run] once.
type Worker struct {
	id       string // of this process, among the replicas
	cfg      Config
	log      *slog.Logger
	metrics  *metrics
	control  *control.Store
	dead     *dead.Store
	waiting  *waiting.Store
	activity activity

	catalog   jobtype.Catalog
	handlers  map[string]*handler
	retries   map[string]Retries
	schedules []schedule
	routines  []routine
	schema    storage.Schema

	live, bulk  *dispatcher
	dispatchers []*dispatcher
	deliveries  *deliveries // nil if events are off
	sources     []*source
	uses        map[string]*queueUse // by queue
	pauses      atomic.Pointer[[]control.Pause]
	running     atomic.Bool
	startedAt   time.Time
	clampLimit  clampLimit
	erasures    *erasures
	intake      *jobIntake // nil unless [Worker.Intake] was called

	warnOfStorage rate.Sometimes // an outage would otherwise log every job

	solo *semaphore.Weighted // the one suspect that may run
}

// New checks cfg and returns a worker with no handlers.
func New(cfg Config) (*Worker, error) {
	if len(cfg.Queues) == 0 {
		cfg.Queues = []string{jobs.DefaultQueue}
	}
	cfg.Queues = slices.Compact(slices.Sorted(slices.Values(cfg.Queues)))
	cfg.BulkQueue = cmp.Or(cfg.BulkQueue, jobs.BulkQueue)
	cfg.Visibility = cmp.Or(cfg.Visibility, 30*time.Second)
	cfg.Timeout = cmp.Or(cfg.Timeout, time.Minute)
	cfg.Grace = cmp.Or(cfg.Grace, 20*time.Second)
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	cfg.Metrics = cmp.Or(cfg.Metrics, prometheus.NewRegistry())
	queues := storage.Queues(append(slices.Clone(cfg.Queues), cfg.BulkQueue)...)
	if err := cfg.check(queues); err != nil {
		return nil, err
	}
	w := &Worker{
		cfg: cfg, log: cfg.Logger, control: control.New(cfg.Account), dead: dead.New(cfg.Account), waiting: waiting.New(cfg.Account),
		catalog: jobtype.Catalog{}, handlers: map[string]*handler{},
		id: uuid.NewString(), retries: map[string]Retries{}, warnOfStorage: rate.Sometimes{Interval: time.Second},
		solo: semaphore.NewWeighted(1), erasures: newErasures(),
	}
	w.Need(queues, dead.Schema(), waiting.Schema(), ledger.Schema(), storage.Tables(result.Table), storage.Containers(wire.PayloadContainer))
	w.live = newDispatcher(liveSlots, cfg.Visibility, nil)
	w.bulk = newDispatcher(bulkSlots, cfg.Visibility, w.live)
	w.dispatchers = []*dispatcher{w.live, w.bulk}
	for _, name := range cfg.Queues {
		s := newSource(messaging.Open(cfg.Account, name), w.live, newWindow(liveBytes/len(cfg.Queues), cfg.Visibility))
		s.flood = &floodBuffer{tenants: map[string]int{}}
		w.sources = append(w.sources, s)
	}
	w.sources = append(w.sources, newSource(messaging.Open(cfg.Account, cfg.BulkQueue), w.bulk, newWindow(bulkBytes, cfg.Visibility)))
	w.metrics = newMetrics(w)
	if err := w.setUpDeliveries(); err != nil {
		return nil, err
	}
	w.uses = map[string]*queueUse{}
	for _, s := range w.sources {
		w.uses[s.queue.Name] = newQueueUse()
	}
	w.Every(troubleInterval, w.logTrouble)
	return w, nil
}

func (cfg Config) check(queues storage.Schema) error {
	switch {
	case cfg.Account == nil:
		return storage.ErrNoAccount
	case cfg.Visibility < time.Second || cfg.Visibility > time.Hour:
		return fmt.Errorf("the visibility is %s; it must be from 1s to 1h", cfg.Visibility)
	case cfg.Timeout < 0 || cfg.Grace < 0:
		return errors.New("the timeout and the grace period cannot be negative")
	case slices.Contains(cfg.Queues, cfg.BulkQueue):
		return fmt.Errorf("%q cannot be both a queue and the bulk queue", cfg.BulkQueue)
	}
	for _, queue := range queues {
		if err := queue.CheckName(); err != nil {
			return err
		}
	}
	return nil
}

// Config returns the configuration, with its defaults filled in.
func (w *Worker) Config() Config { return w.cfg }

// Need adds to what [Worker.Run] creates or verifies before it starts.
func (w *Worker) Need(schemas ...storage.Schema) {
	w.schema = slices.Concat(w.schema, slices.Concat(schemas...)).Unique()
}

// Schema is everything that the worker and its handlers need.
func (w *Worker) Schema() storage.Schema { return slices.Clone(w.schema) }

// Catalog holds the job types that have a handler. The caller must not change it.
func (w *Worker) Catalog() jobtype.Catalog { return w.catalog }
