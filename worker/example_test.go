package worker_test

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/worker"
)

type Greet struct {
	Name string `json:"name"`
}

func (Greet) Kind() string { return "greet" }

func ExampleHandle() {
	ctx := context.Background()
	account, stop := emulatedAccount()
	defer stop()

	w := must(worker.New(worker.Config{Account: account, Drain: true, Logger: slog.New(slog.DiscardHandler)}))
	worker.Handle(w, func(_ context.Context, _ worker.Job, g Greet) error {
		fmt.Println("Hello,", g.Name)
		return nil
	})

	must(account.Create(ctx, w.Schema()))
	must(jobs.NewProducer(account, jobs.DefaultQueue).Send(ctx, Greet{Name: "world"}))
	if err := w.Run(ctx); err != nil {
		fmt.Println(err)
	}
	// Output: Hello, world
}

type Reindex struct{}

func (Reindex) Kind() string { return "search.reindex" }

type Position struct {
	Pages int `json:"pages"`
}

func (p Position) Report() any { return p }

func ExampleHandleLong() {
	ctx := context.Background()
	account, stop := emulatedAccount()
	defer stop()

	w := must(worker.New(worker.Config{Account: account, Drain: true, Logger: slog.New(slog.DiscardHandler)}))
	worker.HandleLong(w, func(_ context.Context, _ worker.Job, _ Reindex, at *Position) (done bool, err error) {
		at.Pages++
		return at.Pages == 3, nil
	})

	must(account.Create(ctx, w.Schema()))
	receipt := must(jobs.NewProducer(account, jobs.BulkQueue).Send(ctx, Reindex{}, jobs.WithReply()))
	if err := w.Run(ctx); err != nil {
		fmt.Println(err)
	}
	result := must(receipt.Wait(ctx, account))
	fmt.Println(result.Outcome, result.Value)
	// Output: applied {"pages":3}
}
