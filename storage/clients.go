package storage

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/data/aztables"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/service"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue"
)

// connections bounds the sockets to each service. As many may stay idle, or a
// burst would close and reopen most of them.
const connections = 128

// transport makes single round trips. An [http.Client] would prepare to follow
// a redirect, by rewinding a body that is still being sent.
type transport struct{ *http.Transport }

func (t transport) Do(req *http.Request) (*http.Response, error) { return t.RoundTrip(req) }

func newTransport() transport {
	return transport{&http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		MaxConnsPerHost:     connections,
		MaxIdleConnsPerHost: connections,
		IdleConnTimeout:     time.Minute,
		DisableCompression:  true, // a blob stored gzipped must be read as stored
	}}
}

func (a *Account) connect() error {
	base := azcore.ClientOptions{
		Transport:                       a.client,
		Retry:                           policy.RetryOptions{MaxRetries: -1}, // resource.call retries
		InsecureAllowCredentialWithHTTP: true,                                // checkEndpoint has ruled on that
	}
	tables := &aztables.ClientOptions{ClientOptions: base}
	queues := &azqueue.ClientOptions{ClientOptions: base}
	queues.PerCallPolicies = []policy.Policy{policyFunc(dropBodyOnRequest)}
	blobs := &service.ClientOptions{ClientOptions: base}
	blobs.PerCallPolicies = []policy.Policy{policyFunc(pinBlobVersion)}

	c := a.conn
	tableURL, queueURL, blobURL := c.url(TableKind), c.url(QueueKind), c.url(BlobKind)
	var authorize []policy.Policy
	var errs [7]error
	switch {
	case c.key != "":
		var (
			tableKey *aztables.SharedKeyCredential
			queueKey *azqueue.SharedKeyCredential
			blobKey  *service.SharedKeyCredential
			key      []byte
		)
		tableKey, errs[0] = aztables.NewSharedKeyCredential(c.name, c.key)
		queueKey, errs[1] = azqueue.NewSharedKeyCredential(c.name, c.key)
		blobKey, errs[2] = service.NewSharedKeyCredential(c.name, c.key)
		key, errs[3] = base64.StdEncoding.DecodeString(c.key)
		a.tables, errs[4] = aztables.NewServiceClientWithSharedKey(tableURL, tableKey, tables)
		a.queues, errs[5] = azqueue.NewServiceClientWithSharedKeyCredential(queueURL, queueKey, queues)
		a.blobs, errs[6] = service.NewClientWithSharedKeyCredential(blobURL, blobKey, blobs)
		authorize = append(authorize, signTableCalls(c.name, key))
	case c.sas != "":
		a.tables, errs[0] = aztables.NewServiceClientWithNoCredential(tableURL, tables)
		a.queues, errs[1] = azqueue.NewServiceClientWithNoCredential(queueURL, queues)
		a.blobs, errs[2] = service.NewClientWithNoCredential(blobURL, blobs)
	default:
		credential := c.credential
		if credential == nil {
			var err error
			if credential, err = azidentity.NewDefaultAzureCredential(nil); err != nil {
				return err
			}
		}
		a.tables, errs[0] = aztables.NewServiceClient(tableURL, credential, tables)
		a.queues, errs[1] = azqueue.NewServiceClient(queueURL, credential, queues)
		a.blobs, errs[2] = service.NewClient(blobURL, credential, blobs)
		authorize = append(authorize, runtime.NewBearerTokenPolicy(credential, []string{"https://storage.azure.com/.default"},
			&policy.BearerTokenOptions{InsecureAllowCredentialWithHTTP: true}))
	}
	a.rows = runtime.NewPipeline("stoker", "v1", runtime.PipelineOptions{PerRetry: authorize}, &base)
	return errors.Join(errs[:]...)
}

// url is a service's endpoint with the SAS, if any. It must not be logged.
func (c connection) url(kind Kind) string {
	if c.sas == "" {
		return c.endpoints[kind]
	}
	return c.endpoints[kind] + "?" + c.sas
}

type policyFunc func(*policy.Request) (*http.Response, error)

func (f policyFunc) Do(req *policy.Request) (*http.Response, error) { return f(req) }

// signTableCalls implements Shared Key Lite, which aztables keeps private.
func signTableCalls(account string, key []byte) policyFunc {
	return func(req *policy.Request) (*http.Response, error) {
		raw := req.Raw()
		date := time.Now().UTC().Format(http.TimeFormat)
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(date + "\n/" + account + raw.URL.EscapedPath()))
		raw.Header.Set("x-ms-date", date)
		raw.Header.Set("Authorization", "SharedKeyLite "+account+":"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
		return req.Next()
	}
}

// pinBlobVersion asks for an API version that Azurite knows too; azblob's own
// is newer, and its APIVersion option has no effect.
func pinBlobVersion(req *policy.Request) (*http.Response, error) {
	req.Raw().Header["x-ms-version"] = []string{"2025-11-05"} // the SDK's own spelling of the key
	return req.Next()
}

type noBody struct{}

// withoutBody lets a lease be renewed without sending the message again.
// azqueue always sends a text, and an empty one erases the message.
func withoutBody(ctx context.Context) context.Context { return context.WithValue(ctx, noBody{}, true) }

func dropBodyOnRequest(req *policy.Request) (*http.Response, error) {
	if req.Raw().Context().Value(noBody{}) != nil {
		if err := req.SetBody(nil, ""); err != nil {
			return nil, err
		}
	}
	return req.Next()
}
