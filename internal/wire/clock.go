package wire

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
)

// Clock gives jobs their ids and times. Its zero value is ready, and safe for concurrent use.
type Clock struct {
	mu   sync.Mutex
	last time.Time
}

// Complete gives e the id and the time that it lacks. Each time is later than
// the one before, even if the system's clock steps back.
func (c *Clock) Complete(e *Envelope) {
	c.mu.Lock() // also around the id, so that ids and times rise together
	defer c.mu.Unlock()
	if e.ID == "" {
		e.ID = uuid.Must(uuid.NewV7()).String() // crypto/rand does not fail
	}
	if !e.Time.IsZero() {
		return
	}
	now := time.Now().UTC().Truncate(time.Microsecond)
	if !now.After(c.last) {
		now = c.last.Add(time.Microsecond)
	}
	c.last = now
	e.Time = now
}

// Restamp returns a job with the given id and time, and every other key as it was.
func Restamp(body []byte, id string, at time.Time) ([]byte, error) {
	return Amend(body, map[string]any{"id": id, "time": at})
}

// Amend returns a JSON object with some keys set, and every other key as it was. A nil value removes its key.
func Amend(body []byte, changes map[string]any) ([]byte, error) {
	var members map[string]jsontext.Value
	err := json.Unmarshal(body, &members, Lenient(), jsontext.AllowDuplicateNames(false))
	if errors.Is(err, jsontext.ErrDuplicateName) {
		// Keeping one of the two would turn an invalid job into one that nobody sent.
		return nil, fmt.Errorf("the job has a key twice: %w", err)
	}
	if err != nil {
		return nil, err
	}
	job := make(map[string]any, len(members)+len(changes))
	for name, value := range members {
		job[name] = value
	}
	for name, value := range changes {
		job[name] = value
		if value == nil {
			delete(job, name)
		}
	}
	return json.Marshal(job, Lenient(), json.Deterministic(true), jsontext.PreserveRawStrings(true))
}
