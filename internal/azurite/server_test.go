package azurite

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/data/aztables"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, opts Options) *Server {
	t.Helper()
	s, err := Start(t.Context(), opts)
	must(t, err)
	t.Cleanup(func() { must(t, s.Stop()) })
	return s
}

func table(t *testing.T, e Endpoints) *aztables.Client {
	t.Helper()
	service, err := aztables.NewServiceClientFromConnectionString(e.ConnectionString(), nil)
	must(t, err)
	return service.NewClient("Things")
}

func queue(t *testing.T, e Endpoints) *azqueue.QueueClient {
	t.Helper()
	client, err := azqueue.NewQueueClientFromConnectionString(e.ConnectionString(), "things", nil)
	must(t, err)
	return client
}

func createWithRow(t *testing.T, things *aztables.Client) {
	t.Helper()
	_, err := things.CreateTable(t.Context(), nil)
	must(t, err)
	_, err = things.SubmitTransaction(t.Context(), []aztables.TransactionAction{
		{ActionType: aztables.TransactionTypeAdd, Entity: []byte(`{"PartitionKey":"p","RowKey":"r"}`)},
	}, nil)
	must(t, err)
}

func TestDataSurvivesARestart(t *testing.T) {
	opts := Options{Dir: filepath.Join(t.TempDir(), "not made yet")}
	first := start(t, opts)
	createWithRow(t, table(t, first.Endpoints))
	_, err := queue(t, first.Endpoints).Create(t.Context(), nil)
	must(t, err)
	_, err = queue(t, first.Endpoints).EnqueueMessage(t.Context(), "kept", nil)
	must(t, err)
	must(t, first.Stop())

	second := start(t, opts)
	_, err = table(t, second.Endpoints).GetEntity(t.Context(), "p", "r", nil)
	must(t, err)
	got, err := queue(t, second.Endpoints).DequeueMessage(t.Context(), nil)
	must(t, err)
	if len(got.Messages) != 1 || *got.Messages[0].MessageText != "kept" {
		t.Errorf("got %d messages after the restart, want the one sent before it", len(got.Messages))
	}
}

func TestAccountsDoNotShareData(t *testing.T) {
	s := start(t, Options{Accounts: []string{"north", "south"}})
	for _, e := range []Endpoints{s.Endpoints, s.ForAccount("north"), s.ForAccount("south")} {
		createWithRow(t, table(t, e)) // a conflict, if another account's table or row showed
		_, err := table(t, e).GetEntity(t.Context(), "p", "r", nil)
		must(t, err)
	}
}

func TestAzuriteStopsWhenItsParentIsKilled(t *testing.T) {
	const asParent = "AZURITE_TEST_PARENT"
	if os.Getenv(asParent) != "" {
		must(t, json.NewEncoder(os.Stdout).Encode(start(t, Options{}).Endpoints))
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}

	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), asParent+"=1")
	_, err := parent.StdinPipe()
	must(t, err)
	stdout, err := parent.StdoutPipe()
	must(t, err)
	must(t, parent.Start())
	var e Endpoints
	must(t, json.NewDecoder(stdout).Decode(&e))
	if !e.answer(t.Context()) {
		t.Fatal("a running Azurite was not recognised")
	}

	must(t, parent.Process.Kill())
	_ = parent.Wait()
	deadline := time.After(time.Minute)
	for e.answer(t.Context()) {
		select {
		case <-deadline:
			t.Fatal("Azurite outlived its parent")
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func TestAnotherProgramOnThePortIsReported(t *testing.T) {
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	port := int(netip.MustParseAddrPort(other.Listener.Addr().String()).Port())

	if Loopback(AccountName, port, port, port).answer(t.Context()) {
		t.Error("another program was taken for Azurite")
	}
	_, err := Start(t.Context(), Options{Port: port})
	wantError(t, err, fmt.Sprintf("port %d is not free", port))
}

func TestWithoutNodeTheErrorSaysWhatToInstall(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	_, err := Start(t.Context(), Options{})
	wantError(t, err, installNode)
	_, err = install(t.Context(), t.TempDir(), nil)
	wantError(t, err, installNode)
}

func TestNodeOlderThan20IsRefused(t *testing.T) {
	wantError(t, checkNodeVersion("v18.20.4"), installNode)
	wantError(t, checkNodeVersion(""), installNode)
	must(t, checkNodeVersion("v20.0.0"))
	must(t, checkNodeVersion("v100.1.0"))
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one containing %q", err, text)
	}
}
