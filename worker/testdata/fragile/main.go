// Command fragile drains the queues, prints the name of each job that it
// applies, and dies on the one named "kills".
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/worker"
)

type note struct {
	Tenant string `json:"tenant"`
	Name   string `json:"name"`
}

func (note) Kind() string      { return "test.note" }
func (n note) Lane() jobs.Lane { return jobs.Lane{Tenant: n.Tenant} }

func apply(_ context.Context, batch []worker.Job) ([]worker.Outcome, error) {
	for _, job := range batch {
		if job.Args.(note).Name == "kills" {
			os.Exit(9)
		}
	}
	for _, job := range batch {
		fmt.Println(job.Args.(note).Name)
	}
	return make([]worker.Outcome, len(batch)), nil
}

func main() {
	account, err := storage.Open(storage.Config{ConnectionString: os.Args[1]})
	if err != nil {
		log.Fatal(err)
	}
	w, err := worker.New(worker.Config{Account: account, Visibility: 2 * time.Second, Drain: true})
	if err != nil {
		log.Fatal(err)
	}
	w.HandleBatch(apply, jobs.TypeOf[note]())
	if err := w.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
