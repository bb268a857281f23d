// Package jobtype finds a job's type by its name, and decodes the job's data
// into that type's arguments.
package jobtype

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
)

// Type is a job type in a catalog.
type Type struct {
	jobs.Type

	// Hint marks a type whose jobs only say where to look, such as Event Grid's
	// events. Their time does not matter, however far ahead or behind it is.
	Hint bool

	decode func(*wire.Envelope) (jobs.Args, error)
}

func typeOf(t jobs.Type) Type {
	if t.Go == nil {
		return eventType(t.Name)
	}
	keys := wire.KeysOf(t.Go)
	return Type{Type: t, decode: func(e *wire.Envelope) (jobs.Args, error) {
		args := reflect.New(t.Go).Elem()
		if err := keys.Decode(e.Data, args); err != nil {
			return nil, err
		}
		return args.Interface().(jobs.Args), nil
	}}
}

// EventTypes are the types that decode as a [BlobEvent].
func EventTypes() []jobs.Type {
	return []jobs.Type{{Name: BlobCreated}, {Name: BlobDeleted}, {Name: BlobRenamed}, {Name: OtherStorageEvent}}
}

// Catalog holds job types by name.
type Catalog map[string]Type

// Builtin returns the job types that users send to Stoker's own handlers.
func Builtin() Catalog {
	c := Catalog{}
	c.Add(
		jobs.TypeOf[jobs.Save](), jobs.TypeOf[jobs.Create](), jobs.TypeOf[jobs.Patch](), jobs.TypeOf[jobs.Delete](), jobs.TypeOf[jobs.Restore](),
		jobs.TypeOf[jobs.Submit](), jobs.TypeOf[jobs.FormDelete](),
		jobs.TypeOf[jobs.MediaRef](), jobs.TypeOf[jobs.MediaIndex](), jobs.TypeOf[jobs.MediaUpdate](), jobs.TypeOf[jobs.MediaDelete](),
		jobs.TypeOf[jobs.MediaReconcile](), jobs.TypeOf[jobs.LedgerPrune](), jobs.TypeOf[jobs.Cancel](),
		jobs.TypeOf[jobs.OCReserve](), jobs.TypeOf[jobs.OCCommit](), jobs.TypeOf[jobs.OCAbort](), jobs.TypeOf[jobs.OCAdd](),
		jobs.TypeOf[jobs.OCReclaim](), jobs.TypeOf[jobs.OCReconcile](), jobs.TypeOf[jobs.OCExport](),
	)
	c.Add(EventTypes()...)
	return c
}

// Add puts types in c.
func (c Catalog) Add(types ...jobs.Type) {
	for _, t := range types {
		c[t.Name] = typeOf(t)
	}
}

// Find returns the type that a name on the wire stands for.
func (c Catalog) Find(name string) (Type, bool) {
	t, ok := c[name]
	if !ok && strings.HasPrefix(name, storageEvents) {
		t, ok = c[OtherStorageEvent]
	}
	return t, ok
}

// ErrUnknownType means that a catalog lacks a job's type.
var ErrUnknownType = errors.New("is unknown or switched off")

// Decode returns a job's valid arguments, or says what is wrong with the job.
func (c Catalog) Decode(e *wire.Envelope) (jobs.Args, error) {
	args, err := c.decode(e)
	return args, e.Explain(err)
}

// CheckLinks says what is wrong with the first bad job of those that follow e.
func (c Catalog) CheckLinks(e *wire.Envelope) error {
	for n, link := range e.Chain() {
		if n == 0 {
			continue
		}
		_, err := c.Decode(link)
		if err != nil {
			return wire.InLink(n, link, err)
		}
	}
	return nil
}

func (c Catalog) decode(e *wire.Envelope) (jobs.Args, error) {
	if e.Err != nil {
		return nil, e.Err
	}
	t, ok := c.Find(e.Type)
	if !ok {
		return nil, fmt.Errorf("the job type %.100q %w", e.Type, ErrUnknownType)
	}
	args, err := t.decode(e)
	if err != nil {
		return nil, err
	}
	_, stamped := args.(wire.Stamped)
	if stamped && e.ID == "" {
		return nil, errors.New(`the job has no "id"; give it a unique one, so that a repeat is recognised`)
	}
	if stamped && e.Time.IsZero() {
		return nil, errors.New(`the job has no "time"; give it one such as 2027-01-01T10:00:00.123Z, so that it can be ordered`)
	}
	if validator, ok := args.(wire.Validator); ok {
		return args, validator.Validate()
	}
	return args, nil
}

// TenantOf returns the tenant that a job's data names, even if the job is
// otherwise invalid. It is empty if the data names no valid one.
func TenantOf(e *wire.Envelope) string {
	var data struct {
		Tenant string `json:"tenant"`
	}
	if json.Unmarshal(e.Data, &data, wire.Lenient()) != nil || wire.CheckTenant(data.Tenant) != nil {
		return ""
	}
	return data.Tenant
}
