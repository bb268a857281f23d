package main

import (
	"context"
	"io"
	"sync"

	"github.com/stokerhq/stoker/internal/azurite"
)

// emulators hands out Azurites that have never been used: an account's blobs
// and messages share their indexes with every other's, and deleted ones are
// swept up later. The next one starts while a trial is being prepared.
type emulators struct {
	start func() (*azurite.Server, error)
	next  func() (*azurite.Server, error) // waits for it
}

func newEmulators(ctx context.Context, progress io.Writer) *emulators {
	e := &emulators{start: func() (*azurite.Server, error) { return azurite.Start(ctx, azurite.Options{Progress: progress}) }}
	e.startNext()
	return e
}

func (e *emulators) startNext() {
	next := sync.OnceValues(e.start)
	go func() { _, _ = next() }()
	e.next = next
}

func (e *emulators) take() (*azurite.Server, error) {
	defer e.startNext()
	return e.next()
}

// settle returns once nothing is starting, which would disturb a measurement.
func (e *emulators) settle() { _, _ = e.next() }

func (e *emulators) close() {
	if server, err := e.next(); err == nil {
		_ = server.Stop()
	}
}
