package storage

import (
	"errors"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	calls     *prometheus.CounterVec
	duration  *prometheus.HistogramVec
	retries   *prometheus.CounterVec
	throttles prometheus.Counter
	conflicts prometheus.Counter
	rows      prometheus.Histogram
}

func newMetrics(registry prometheus.Registerer) *metrics {
	with := promauto.With(registry)
	m := &metrics{
		calls: with.NewCounterVec(prometheus.CounterOpts{
			Name: "stoker_storage_calls_total",
			Help: "Calls to storage, each try counted. The status is ok, an HTTP status, or no_reply.",
		}, []string{"operation", "status"}),
		duration: with.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "stoker_storage_call_seconds",
			Help:    "Time taken by one try of a call to storage.",
			Buckets: prometheus.ExponentialBuckets(0.002, 3, 9),
		}, []string{"operation"}),
		retries: with.NewCounterVec(prometheus.CounterOpts{
			Name: "stoker_storage_retries_total",
			Help: "Calls to storage that were sent again.",
		}, []string{"operation"}),
		throttles: with.NewCounter(prometheus.CounterOpts{
			Name: "stoker_storage_throttles_total",
			Help: "Calls that storage refused as too busy.",
		}),
		conflicts: with.NewCounter(prometheus.CounterOpts{
			Name: "stoker_storage_conflicts_total",
			Help: "Conditional calls that found their row or blob changed.",
		}),
		rows: with.NewHistogram(prometheus.HistogramOpts{
			Name:    "stoker_storage_transaction_rows",
			Help:    "Rows in each committed write to a table.",
			Buckets: []float64{1, 2, 5, 10, 25, 50, 75, 99, 100},
		}),
	}
	m.retries.WithLabelValues(opTransaction) // so that the series exists before the first retry
	return m
}

func (m *metrics) observe(op string, e *Error, took time.Duration) {
	status := "ok"
	switch {
	case e == nil:
	case e.Status == 0:
		status = "no_reply"
	default:
		status = strconv.Itoa(e.Status)
		if e.throttled() {
			m.throttles.Inc()
		} else if errors.Is(e, ErrConflict) {
			m.conflicts.Inc()
		}
	}
	m.calls.WithLabelValues(op, status).Inc()
	m.duration.WithLabelValues(op).Observe(took.Seconds())
}
