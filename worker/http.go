package worker

import (
	"errors"
	"io"
	"net/http"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Ready says why the worker is not taking jobs, or returns nil.
func (w *Worker) Ready() error {
	if !w.running.Load() {
		return errors.New("the worker is starting or stopping")
	}
	return w.cfg.Account.Health()
}

// Mux serves /metrics, /healthz and /readyz. The caller may add to it.
func (w *Worker) Mux() *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(w.cfg.Metrics, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(rw http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(rw, "ok\n") // a restart mends no outage, so this asks nothing of storage
	})
	mux.HandleFunc("GET /readyz", func(rw http.ResponseWriter, _ *http.Request) {
		if err := w.Ready(); err != nil {
			http.Error(rw, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(rw, "ok\n")
	})
	return mux
}
