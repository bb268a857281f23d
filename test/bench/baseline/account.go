package main

import (
	"errors"
	"net/http"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/data/aztables"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue"
)

type account struct {
	queue *azqueue.QueueClient
	blobs *azblob.Client

	content, forms, counters, media, components, results table
}

func connect(connection string) (*account, error) {
	options := azcore.ClientOptions{
		// The default keeps 10 idle connections, and would open a new one for most calls.
		Transport: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 2 * inFlight, IdleConnTimeout: time.Minute}},
		// The default waits most of a second, which would leave a throttled partition idle.
		Retry: policy.RetryOptions{MaxRetries: 20, RetryDelay: 20 * time.Millisecond, MaxRetryDelay: time.Second},
	}
	queue, queueErr := azqueue.NewQueueClientFromConnectionString(connection, "stoker-jobs", &azqueue.ClientOptions{ClientOptions: options})
	tables, tableErr := aztables.NewServiceClientFromConnectionString(connection, &aztables.ClientOptions{ClientOptions: options})
	options.PerCallPolicies = []policy.Policy{azuriteVersion{}}
	blobs, blobErr := azblob.NewClientFromConnectionString(connection, &azblob.ClientOptions{ClientOptions: options})
	if err := errors.Join(queueErr, tableErr, blobErr); err != nil {
		return nil, err
	}
	open := func(name string) table { return table{tables.NewClient(name)} }
	return &account{
		queue: queue, blobs: blobs,
		content: open("ContentItems"), forms: open("FormSubmissions"), counters: open("Counters"),
		media: open("MediaIndex"), components: open("occomponents"), results: open("StokerResults"),
	}, nil
}

// azuriteVersion asks for an API version that Azurite knows.
type azuriteVersion struct{}

func (azuriteVersion) Do(req *policy.Request) (*http.Response, error) {
	req.Raw().Header["x-ms-version"] = []string{"2025-11-05"} // in the SDK's own spelling, to replace it
	return req.Next()
}
