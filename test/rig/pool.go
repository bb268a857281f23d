package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/stokerhq/stoker/internal/azurite"
)

// accountsPerServer is about as many as Azurite can be told of on Windows.
const accountsPerServer = 300

// pool hands out each account once. Azurite's accounts are fixed when it
// starts, so a run that uses them up, as -count may, gets another Azurite.
type pool struct {
	mu      sync.Mutex
	servers []*azurite.Server
	unused  []string // of the last server
	err     error    // a failed start, which no later test should wait for again
}

func (p *pool) take() (azurite.Endpoints, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.unused) == 0 && p.err == nil {
		p.err = p.grow()
	}
	if p.err != nil {
		return azurite.Endpoints{}, p.err
	}
	name := p.unused[0]
	p.unused = p.unused[1:]
	return p.servers[len(p.servers)-1].ForAccount(name), nil
}

func (p *pool) grow() error {
	names := make([]string, accountsPerServer)
	for i := range names {
		names[i] = fmt.Sprintf("test%03d", i)
	}
	server, err := azurite.Start(context.Background(), azurite.Options{Accounts: names, Progress: os.Stderr})
	if err != nil {
		return err
	}
	p.servers, p.unused = append(p.servers, server), names
	return nil
}

func (p *pool) close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var err error
	for _, server := range p.servers {
		err = errors.Join(err, server.Stop())
	}
	return err
}
