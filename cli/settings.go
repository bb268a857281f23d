package cli

import (
	"errors"
	"time"

	"github.com/stokerhq/stoker/handlers"
	"github.com/stokerhq/stoker/handlers/content"
	"github.com/stokerhq/stoker/handlers/oc"
	"github.com/stokerhq/stoker/internal/event"
	"github.com/stokerhq/stoker/internal/jobtype"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/worker"
)

// settings are the flags that decide what a worker needs in the account, so
// that setup and doctor see what run will.
type settings struct {
	queueFlags
	Modules []string `default:"cms,oc" enum:"cms,oc" placeholder:"NAME" help:"The job types to serve: cms, oc, or both, which is the default."`
	eventFlags
	counterFlags
	ocFlags
}

func (s settings) handlers() handlers.Config {
	return handlers.Config{Modules: s.Modules, Counters: s.counters(), OC: s.oc()}
}

// worker returns a worker that has the built-in handlers and the program's own, and is not yet running.
func (s settings) worker(a *app, cfg worker.Config, schedules handlers.Schedules) (*worker.Worker, error) {
	cfg.Queues = s.Queue
	cfg.BulkQueue = s.BulkQueue
	cfg.Events = s.events()
	w, err := worker.New(cfg)
	if err != nil {
		return nil, usage(err)
	}
	modules := s.handlers()
	modules.Schedules = schedules
	if err := handlers.Register(w, modules); err != nil {
		return nil, usage(err)
	}
	for _, register := range a.register {
		if err := register(w); err != nil {
			return nil, err
		}
	}
	if err := event.CheckTypes(w.Config().Events); err != nil {
		return nil, usage(err)
	}
	return w, nil
}

// catalog returns every job type that this program can run, whichever modules its workers have.
func (a *app) catalog() (jobtype.Catalog, error) {
	// A worker needs an account, although registering its handlers makes no call.
	// The real one will not do, because `enqueue --dry-run` works without one.
	unused, err := storage.Open(storage.Config{ConnectionString: "UseDevelopmentStorage=true"})
	if err != nil {
		return nil, err
	}
	defer unused.Close()
	w, err := settings{}.worker(a, worker.Config{Account: unused}, handlers.Schedules{})
	if err != nil {
		return nil, err
	}
	return w.Catalog(), nil
}

type queueFlags struct {
	Queue []string `default:"${queue}" placeholder:"NAME" help:"A queue of jobs; repeat it for several. The default is ${default}."`
	bulkFlag
}

type bulkFlag struct {
	BulkQueue string `default:"${bulk_queue}" help:"The queue for imports, migrations and repairs, which yields to the others."`
}

type counterFlags struct {
	CounterPartition string `group:"Counters" default:"{tenant}" help:"The PartitionKey of a counter."`
	CounterRow       string `group:"Counters" default:"{type}" help:"The RowKey of a counter."`
	CounterProperty  string `group:"Counters" default:"counter" help:"The property that holds the last id given out."`
}

func (f counterFlags) counters() content.Counters {
	return content.Counters{Partition: f.CounterPartition, Row: f.CounterRow, Property: f.CounterProperty}
}

type ocFlags struct {
	OCTable            string         `group:"OpenComponents" name:"oc-table" default:"${oc_table}" help:"The registries' metadata table."`
	OCReservationTTL   *time.Duration `group:"OpenComponents" name:"oc-reservation-ttl" placeholder:"DURATION" help:"How long a publish may take, as the registries have it. Without it, that is 1h, and schedules end only the reservations that Stoker made."`
	OCPrivateContainer string         `group:"OpenComponents" name:"oc-private-container" placeholder:"NAME" help:"The registries' private container."`
	OCPublicContainer  string         `group:"OpenComponents" name:"oc-public-container" placeholder:"NAME" help:"The registries' public container."`
	OCComponentsDir    string         `group:"OpenComponents" name:"oc-components-dir" default:"${oc_dir}" help:"The folder of the components in both containers."`
}

// Validate refuses a TTL that no registry can have. A command that has a
// Validate of its own must call it.
func (f ocFlags) Validate() error {
	if f.OCReservationTTL != nil && *f.OCReservationTTL < time.Second {
		return errors.New("--oc-reservation-ttl must be over 0 and at least 1s, and the same as the registries' TTL")
	}
	return nil
}

func (f ocFlags) oc() oc.Config {
	cfg := oc.Config{
		Table: f.OCTable, PrivateContainer: f.OCPrivateContainer, PublicContainer: f.OCPublicContainer, ComponentsDir: f.OCComponentsDir,
	}
	if f.OCReservationTTL != nil {
		cfg.ReservationTTL = *f.OCReservationTTL
	}
	return cfg
}
