// Command custom is a worker with a job type of its own, beside the built-in ones.
//
//	AZURE_STORAGE_CONNECTION_STRING=UseDevelopmentStorage=true go run ./examples/custom
package main

import (
	"context"
	"flag"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/stokerhq/stoker/handlers"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/worker"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:9464", "address of /metrics, /healthz and /readyz")
	flag.Parse()
	if err := run(*listen); err != nil {
		slog.Error("cannot run", "error", err)
		os.Exit(1)
	}
}

func run(listen string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal exits at once

	metrics := prometheus.NewRegistry()
	account, err := storage.Open(storage.Config{ConnectionString: os.Getenv("AZURE_STORAGE_CONNECTION_STRING"), Metrics: metrics})
	if err != nil {
		return err
	}
	w, err := worker.New(worker.Config{Account: account, Metrics: metrics})
	if err != nil {
		return err
	}
	if err := handlers.Register(w, handlers.Config{}); err != nil {
		return err
	}
	register(w)

	listener, err := net.Listen("tcp", listen)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: w.Mux(), ReadHeaderTimeout: 10 * time.Second}
	defer server.Close()
	go server.Serve(listener) //nolint:errcheck // it ends with Close
	slog.Info("listening", "address", listener.Addr())

	return w.Run(ctx)
}
