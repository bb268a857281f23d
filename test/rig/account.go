package rig

import (
	"sync/atomic"
	"testing"

	"github.com/stokerhq/stoker/internal/azurite"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/proxy"
)

// violationsShown keeps a client that repeats its mistake from flooding the log.
const violationsShown = 10

// Account is an empty storage account that belongs to one test.
type Account struct {
	// Proxy is what [Account.ConnectionString] leads through.
	Proxy *proxy.Proxy

	// Direct is a connection string that bypasses the proxy, for setting up
	// and checking without faults, limits or counting.
	Direct string

	t                 testing.TB
	endpoints         azurite.Endpoints
	violationsAllowed atomic.Bool
}

// New returns a fresh account. The test fails if a call through the proxy
// breaks one of Azure's limits.
func New(t testing.TB) *Account {
	t.Helper()
	endpoints, err := resourcesFor(t).accounts.take()
	if err != nil {
		t.Fatal(err)
	}
	a := &Account{Direct: endpoints.ConnectionString(), t: t, endpoints: endpoints}
	a.Proxy = a.NewProxy()
	return a
}

// Open connects to an account until the test ends.
func Open(t testing.TB, cfg storage.Config) *storage.Account {
	t.Helper()
	account, err := storage.Open(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(account.Close)
	return account
}

// ConnectionString leads through the proxy.
func (a *Account) ConnectionString() string { return a.Proxy.ConnectionString() }

// AllowViolations is for a test that breaks Azure's limits on purpose. Such
// calls are still refused and recorded.
func (a *Account) AllowViolations() { a.violationsAllowed.Store(true) }

// NewProxy starts one more proxy to the account, so that a test can tell one
// worker's calls from another's, or cut only one of them off.
func (a *Account) NewProxy() *proxy.Proxy {
	a.t.Helper()
	p, err := proxy.Start(a.endpoints)
	if err != nil {
		a.t.Fatal(err)
	}
	a.t.Cleanup(func() {
		if err := p.Close(); err != nil {
			a.t.Errorf("close the proxy: %v", err)
		}
		if a.violationsAllowed.Load() {
			return
		}
		violations := p.Violations()
		for i, v := range violations[:min(len(violations), violationsShown)] {
			a.t.Errorf("Azure would refuse this call (%d of %d): %s", i+1, len(violations), v)
		}
	})
	return p
}
