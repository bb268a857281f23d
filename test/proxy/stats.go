package proxy

import (
	"maps"
	"net"
	"net/http"
	"sync"
)

// Stats counts what happened since the start, or since [Proxy.ResetStats].
type Stats struct {
	// Every call that arrived, whatever became of it.
	Calls       int
	ByService   map[Service]int
	ByOperation map[Operation]int

	// By table, of the calls that reached Azurite.
	RowsRead    map[string]int // returned
	RowsWritten map[string]int // inserted, changed or deleted
	RowsTouched map[string]int // also misses, failed writes and, under any [Throttle], rows scanned

	BlobBytesRead int64

	Faults    map[Fault]int
	Throttled int

	// From clients, over all three services.
	OpenConnections int
	PeakConnections int
}

// Stats returns a copy of the counts.
func (p *Proxy) Stats() Stats {
	p.meter.mu.Lock()
	defer p.meter.mu.Unlock()
	s := p.meter.stats
	s.ByService, s.ByOperation, s.Faults = maps.Clone(s.ByService), maps.Clone(s.ByOperation), maps.Clone(s.Faults)
	s.RowsRead, s.RowsWritten, s.RowsTouched = maps.Clone(s.RowsRead), maps.Clone(s.RowsWritten), maps.Clone(s.RowsTouched)
	return s
}

// ResetStats counts from zero again, but for the connections that are open.
func (p *Proxy) ResetStats() {
	p.meter.update(func(s *Stats) {
		*s = Stats{
			ByService: map[Service]int{}, ByOperation: map[Operation]int{}, Faults: map[Fault]int{},
			RowsRead: map[string]int{}, RowsWritten: map[string]int{}, RowsTouched: map[string]int{},
			OpenConnections: s.OpenConnections, PeakConnections: s.OpenConnections,
		}
	})
}

type meter struct {
	mu    sync.Mutex
	stats Stats
}

func (m *meter) update(change func(*Stats)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.stats)
}

func (m *meter) throttled()          { m.update(func(s *Stats) { s.Throttled++ }) }
func (m *meter) injected(kind Fault) { m.update(func(s *Stats) { s.Faults[kind]++ }) }

func (m *meter) called(c *Call) {
	m.update(func(s *Stats) {
		s.Calls++
		s.ByService[c.Service]++
		s.ByOperation[c.Operation]++
	})
}

func (m *meter) answered(c *Call, reply *Reply, returned, examined int) {
	m.update(func(s *Stats) {
		if c.Operation == GetBlob && reply.Status/100 == 2 {
			s.BlobBytesRead += int64(len(reply.Body))
		}
		if len(c.rows) == 0 && c.Operation != QueryEntities {
			return
		}
		s.RowsTouched[c.Resource] += max(1, len(c.rows), examined)
		if returned > 0 {
			s.RowsRead[c.Resource] += returned
		}
		if c.Writes() && reply.OK() {
			s.RowsWritten[c.Resource] += len(c.rows)
		}
	})
}

func (m *meter) connection(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		m.update(func(s *Stats) {
			s.OpenConnections++
			s.PeakConnections = max(s.PeakConnections, s.OpenConnections)
		})
	case http.StateClosed:
		m.update(func(s *Stats) { s.OpenConnections-- })
	}
}
