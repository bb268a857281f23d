package main

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue"
	"golang.org/x/sync/errgroup"
)

const (
	perReceive = 32
	inFlight   = 64

	// visibility, in seconds, outlasts any run, so no call is spent on renewing.
	visibility = 3600

	poll = 20 * time.Millisecond
)

// task is one job, ready to run.
type task func(context.Context) error

// ignore makes a message cost only its delete.
func ignore(string) ([]task, error) {
	return []task{func(context.Context) error { return nil }}, nil
}

// work runs the tasks of each message, and deletes it after the last.
func (a *account) work(ctx context.Context, unpack func(text string) ([]task, error), drain bool) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(1 + inFlight)
	// Receiving runs ahead, so that no slot waits for it.
	messages := make(chan *azqueue.DequeuedMessage, perReceive)
	group.Go(func() error {
		defer close(messages)
		return a.receive(ctx, messages, drain)
	})
	for m := range messages {
		tasks, err := unpack(*m.MessageText)
		if err != nil {
			group.Go(func() error { return err })
		}
		var done atomic.Int64
		for _, do := range tasks {
			group.Go(func() error {
				if err := do(ctx); err != nil || int(done.Add(1)) < len(tasks) {
					return err
				}
				_, err := a.queue.DeleteMessage(ctx, *m.MessageID, *m.PopReceipt, nil)
				return err
			})
		}
	}
	return group.Wait()
}

func (a *account) receive(ctx context.Context, messages chan<- *azqueue.DequeuedMessage, drain bool) error {
	options := &azqueue.DequeueMessagesOptions{NumberOfMessages: new(int32(perReceive)), VisibilityTimeout: new(int32(visibility))}
	for {
		reply, err := a.queue.DequeueMessages(ctx, options)
		if err != nil {
			return err
		}
		for _, m := range reply.Messages {
			messages <- m
		}
		if len(reply.Messages) < perReceive {
			if drain {
				return nil
			}
			time.Sleep(poll)
		}
	}
}
