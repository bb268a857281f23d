package api

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/stokerhq/stoker/internal/bearer"
)

const (
	headerTimeout = 10 * time.Second
	maxHeader     = 16 << 10

	// idleTimeout is longer than that of common clients and proxies, so that it is they who hang up.
	idleTimeout = 5 * time.Minute

	// lastRepliesTime is how long the last replies may take to be sent.
	lastRepliesTime = time.Second
)

// Config is what a [Server] needs. Every field is required.
type Config struct {
	Submit  SubmitFunc
	Tokens  []string
	Logger  *slog.Logger
	Metrics prometheus.Registerer
}

// Server serves the route.
type Server struct {
	http *http.Server
}

// New checks cfg and returns a server that is not yet listening.
func New(cfg Config) (*Server, error) {
	if len(cfg.Tokens) == 0 {
		return nil, errors.New("the HTTP route needs a token")
	}
	accepted, err := bearer.NewTokens(cfg.Tokens...)
	if err != nil {
		return nil, err
	}
	open := newConnections(MaxConnections)
	return &Server{http: &http.Server{
		Handler:           newRoute(cfg.Submit, accepted, cfg.Metrics),
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       transferTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeader,
		ConnContext:       open.add,
		ConnState:         open.noteState,
		ErrorLog:          slog.NewLogLogger(cfg.Logger.Handler(), slog.LevelWarn),
	}}, nil
}

// Serve answers requests until [Server.Stop], and then returns nil.
func (s *Server) Serve(listener net.Listener) error {
	err := s.http.Serve(listener)
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// Stop sends the last replies and closes every connection. Call it after the
// worker has stopped, because that ends the waits of the requests that it accepted.
func (s *Server) Stop() {
	ctx, cancel := context.WithTimeout(context.Background(), lastRepliesTime)
	defer cancel()
	_ = s.http.Shutdown(ctx) // It times out on a slow sender, who is cut off next.
	_ = s.http.Close()
}
