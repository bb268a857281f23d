package worker_test

import (
	"context"

	"github.com/stokerhq/stoker/internal/azurite"
	"github.com/stokerhq/stoker/storage"
)

// emulatedAccount is for the examples, which have no testing.T to ask the rig with.
func emulatedAccount() (account *storage.Account, stop func()) {
	server := must(azurite.Start(context.Background(), azurite.Options{}))
	return must(storage.Open(storage.Config{ConnectionString: server.ConnectionString()})), func() { _ = server.Stop() }
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
