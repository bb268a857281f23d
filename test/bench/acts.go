package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/bench/workload"
	"github.com/stokerhq/stoker/test/proxy"
)

// checked follows an act with the check of the rows.
func checked(do act) act {
	return func(ctx context.Context, t *trial) error {
		if err := do(ctx, t); err != nil {
			return err
		}
		return t.work.Check(ctx, t.account)
	}
}

// drain queues the jobs and then starts a worker. It times from the first receive to the last delete.
func drain(worker command) act {
	return func(ctx context.Context, t *trial) error {
		if err := workload.Send(ctx, t.queue(), t.work.Jobs, t.pack); err != nil {
			return err
		}
		s := watch(t.proxy, is(proxy.GetMessages), is(proxy.DeleteMessage))
		if _, err := t.execute(ctx, worker); err != nil {
			return err
		}
		if empty, err := isEmpty(ctx, t.queue()); err != nil || !empty {
			return cmp.Or(err, errors.New("it left messages in the queue"))
		}
		return t.record(s)
	}
}

// script times a program from its first call to its last write.
func script(c command) act {
	return func(ctx context.Context, t *trial) error {
		s := watch(t.proxy, anyCall, (*proxy.Call).Writes)
		if _, err := t.execute(ctx, c); err != nil {
			return err
		}
		return t.record(s)
	}
}

// chore gives a running Stoker bulk work, by the workload's jobs or by
// commands, and times it as a [script] is.
func chore(commands ...command) act {
	return func(ctx context.Context, t *trial) error {
		worker, err := t.serve(ctx, stoker("run"))
		if err != nil {
			return err
		}
		s, bulk := watch(t.proxy, anyCall, (*proxy.Call).Writes), t.account.Queue(jobs.BulkQueue)
		if err := workload.Send(ctx, bulk, t.work.Jobs, 1); err != nil {
			return err
		}
		for _, c := range commands {
			if _, err := t.execute(ctx, c); err != nil {
				return err
			}
		}
		u, err := finish(ctx, worker, bulk)
		t.charge(u)
		return cmp.Or(err, t.record(s))
	}
}

// relay has a sender pass a file of jobs to a running worker. It times from the
// first send to the last delete. The CPU and the memory are the sender's.
func relay(sender, worker command) act {
	return func(ctx context.Context, t *trial) error {
		if sender[0] == "node" {
			if err := t.installClient(); err != nil {
				return err
			}
		}
		if err := t.writeJobs(); err != nil {
			return err
		}
		running, err := t.serve(ctx, worker)
		if err != nil {
			return err
		}
		s := watch(t.proxy, is(proxy.PutMessage), is(proxy.DeleteMessage))
		if _, err := t.execute(ctx, append(sender, jobsFile)); err != nil {
			return err
		}
		_, err = finish(ctx, running, t.queue())
		return cmp.Or(err, t.record(s))
	}
}

// finish stops a worker once it has emptied a queue.
func finish(ctx context.Context, worker *process, queue *storage.Queue) (usage, error) {
	if err := worker.await(func() (bool, error) { return isEmpty(ctx, queue) }); err != nil {
		return usage{}, err
	}
	return worker.stop()
}

func isEmpty(ctx context.Context, queue *storage.Queue) (bool, error) {
	depth, _, err := queue.Depth(ctx)
	return depth == 0, err
}

// jobsFile is in the tools' directory, where every program runs.
const jobsFile = "jobs.jsonl"

func (t *trial) writeJobs() error {
	return os.WriteFile(t.path(jobsFile), bytes.Join(workload.Bodies(t.work.Jobs), []byte("\n")), 0o644)
}

// timed runs a command as a person would, timed from its start to its exit, and returns its output.
func (t *trial) timed(ctx context.Context, c command) (string, error) {
	t.emulators.settle()
	start := time.Now()
	p, err := t.execute(ctx, c)
	if err != nil {
		return "", err
	}
	t.recordTime(time.Since(start))
	t.recordCalls(t.proxy.Stats())
	return p.output("stdout"), nil
}

// list times a command that must print a line for each unit of the shape.
func list(args ...string) act {
	return func(ctx context.Context, t *trial) error {
		out, err := t.timed(ctx, append(stoker(args...), "--json"))
		if lines := strings.Count(out, "\n"); err == nil && lines != int(t.figures[size]) {
			return fmt.Errorf("it printed %d lines, and should have printed %v", lines, t.figures[size])
		}
		return err
	}
}

// show times a command whose output must hold some text.
func show(want string, args ...string) act {
	return func(ctx context.Context, t *trial) error {
		out, err := t.timed(ctx, stoker(args...))
		return cmp.Or(err, holds(out, want))
	}
}

// enqueue times `stoker enqueue`, and counts the jobs that reach the queue.
func enqueue(ctx context.Context, t *trial) error {
	if err := t.writeJobs(); err != nil {
		return err
	}
	if _, err := t.timed(ctx, stoker("enqueue", jobsFile)); err != nil {
		return err
	}
	n, err := countJobs(ctx, t.queue())
	if err == nil && n != len(t.work.Jobs) {
		return fmt.Errorf("the queue has %d jobs, and should have %d", n, len(t.work.Jobs))
	}
	return err
}

func countJobs(ctx context.Context, queue *storage.Queue) (n int, err error) {
	for {
		messages, err := queue.Receive(ctx, storage.MaxReceive, time.Hour)
		if err != nil || len(messages) == 0 {
			return n, err
		}
		for _, m := range messages {
			parsed, err := jobs.ParseMessage(m.Text)
			if err != nil {
				return n, err
			}
			pack, err := jobs.Unpack(parsed.Jobs)
			if err != nil {
				return n, err
			}
			n += len(pack)
		}
	}
}

// fetch asks a worker that has just started for a path, until the answer holds
// some text, in which {n} stands for the size. It times all the requests.
func fetch(want, path string) act {
	return func(ctx context.Context, t *trial) error {
		worker, err := t.serve(ctx, stoker("run"))
		if err != nil {
			return err
		}
		address := regexp.MustCompile(`msg=listening address=(127\.0\.0\.1:\d+)`).FindStringSubmatch(worker.output("stderr"))
		if address == nil {
			return worker.failure("did not log its address")
		}
		want := strings.ReplaceAll(want, "{n}", strconv.Itoa(int(t.figures[size])))
		start, body := time.Now(), ""
		err = worker.await(func() (bool, error) {
			body, err = get(ctx, "http://"+address[1]+path)
			return strings.Contains(body, want) || time.Since(start) > time.Minute, err
		})
		if err != nil {
			return err
		}
		t.recordTime(time.Since(start))
		u, err := worker.stop()
		t.charge(u)
		return cmp.Or(err, holds(body, want))
	}
}

func get(ctx context.Context, url string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s answered %s: %.200s", url, resp.Status, body)
	}
	return string(body), err
}

func holds(text, want string) error {
	if !strings.Contains(text, want) {
		return fmt.Errorf("its answer lacks %q: %.500s", want, text)
	}
	return nil
}
