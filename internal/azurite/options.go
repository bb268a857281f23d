package azurite

import (
	"context"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
)

// keepAliveSeconds outlasts a client's idle connections. At Azurite's own five
// seconds, a call now and then meets a connection that is just being closed.
const keepAliveSeconds = 300

// Options configure [Start]. The zero value suits a test: free ports, and
// nothing written to disk.
type Options struct {
	// Dir keeps the data between runs. If empty, data is held in memory.
	Dir string

	// Port is the blob service's port, usually [DefaultPort]; queues and
	// tables take the next two. If zero, any free ports are used.
	Port int

	// Accounts are served besides [AccountName], all with [AccountKey]. They
	// travel in one environment variable, which on Windows holds about 300.
	Accounts []string

	// AnyAPIVersion admits the current Azure SDKs, which ask for a newer API
	// than Azurite knows. Tests leave it off, as an Azurite run by hand does.
	AnyAPIVersion bool

	// Progress, if set, is told when Azurite has to be installed first.
	Progress io.Writer
}

func (o Options) args() []string {
	args := []string{"--silent", "--disableTelemetry"}
	if o.AnyAPIVersion {
		args = append(args, "--skipApiVersionCheck")
	}
	for i, service := range []string{"blob", "queue", "table"} {
		port := 0
		if o.Port != 0 {
			port = o.Port + i
		}
		args = append(args, "--"+service+"Host", host, "--"+service+"Port", strconv.Itoa(port),
			"--"+service+"KeepAliveTimeout", strconv.Itoa(keepAliveSeconds))
	}
	if o.Dir == "" {
		return append(args, "--inMemoryPersistence")
	}
	return append(args, "--location", o.Dir)
}

// accountsVariable is always set, so that the user's own value cannot take the
// development account away.
func (o Options) accountsVariable() string {
	names := append([]string{AccountName}, o.Accounts...)
	return "AZURITE_ACCOUNTS=" + strings.Join(names, ":"+AccountKey+";") + ":" + AccountKey
}

// checkPorts explains a port that is taken better than Azurite's own failure would.
func (o Options) checkPorts(ctx context.Context) error {
	if o.Port == 0 {
		return nil
	}
	for port := o.Port; port < o.Port+3; port++ {
		addr := net.JoinHostPort(host, strconv.Itoa(port))
		l, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
		if err == nil {
			_ = l.Close()
			continue
		}
		holder := "the program that holds it"
		if service := serviceAt(ctx, "http://"+addr+"/"+AccountName); service != "" {
			holder = "the Azurite " + service + " service that holds it"
		}
		return fmt.Errorf("port %d is not free for Azurite; stop %s: %w", port, holder, err)
	}
	return nil
}
