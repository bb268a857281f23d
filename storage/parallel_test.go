package storage_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stokerhq/stoker/storage"
)

func TestParallelStopsAtTheFirstError(t *testing.T) {
	failure, started := errors.New("failure"), 0
	wantError(t, storage.Parallel(t.Context(), 1, 10, func(context.Context, int) error {
		started++
		return failure
	}), failure)
	equal(t, "calls", started, 1)
}

func TestParallelPanicsInTheCallersGoroutine(t *testing.T) {
	defer func() { equal(t, "panic", recover(), "boom") }()
	t.Error(storage.Parallel(t.Context(), 2, 4, func(context.Context, int) error { panic("boom") }))
}
