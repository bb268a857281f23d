package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/stokerhq/stoker/worker"
)

const defaultListen = "127.0.0.1:9464"

// serviceFlags are shared by run and dev.
type serviceFlags struct {
	Listen string `default:"${listen}" help:"The address for /metrics, /healthz, /readyz and the console. Port 0 takes a free one."`
}

// service is a worker with its listener.
type service struct {
	worker   *worker.Worker
	listener net.Listener
	mux      *http.ServeMux
}

// open binds the listener. With anyPort, a free port stands in for one that is taken.
func (f serviceFlags) open(ctx context.Context, w *worker.Worker, anyPort bool) (*service, error) {
	host, _, err := net.SplitHostPort(f.Listen)
	if err != nil {
		return nil, usagef("--listen must be HOST:PORT, such as %s or :9464: %w", defaultListen, err)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", f.Listen)
	if err != nil && anyPort {
		listener, err = new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, "0"))
	}
	if err != nil {
		return nil, fmt.Errorf("%w; stop the program that has the port, or choose another with --listen (port 0 takes a free one)", err)
	}
	return &service{worker: w, listener: listener, mux: w.Mux()}, nil
}

// run works until ctx ends. The listener answers until the worker has stopped.
func (s *service) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go tuneCollector(ctx)

	log := s.worker.Config().Logger
	server := &http.Server{
		Handler: s.mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	served := make(chan error, 1)
	go func() {
		served <- server.Serve(s.listener)
		cancel()
	}()
	log.Info("listening", "address", s.listener.Addr().String(), "version", currentVersion().Version)
	err := s.worker.Run(ctx)
	_ = server.Close()
	if failure := <-served; !errors.Is(failure, http.ErrServerClosed) {
		return errors.Join(err, failure)
	}
	return err
}
