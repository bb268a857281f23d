package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/stokerhq/stoker/test/bench/workload"
)

// lab is what the trials of one benchmark share.
type lab struct {
	options
	*tools
	emulators *emulators
	progress  io.Writer
}

func newLab(ctx context.Context, o options, progress io.Writer) (*lab, error) {
	fmt.Fprintln(progress, "building")
	tools, err := buildTools(ctx, o.profiles)
	if err != nil {
		return nil, err
	}
	return &lab{options: o, tools: tools, emulators: newEmulators(ctx, progress), progress: progress}, nil
}

func (l *lab) close() {
	l.emulators.close()
	_ = os.RemoveAll(l.dir)
}

// run takes the contestants in turn, and starts each round with the next, so
// that a change in the machine falls on all alike.
func (l *lab) run(ctx context.Context, s scenario) (result, error) {
	samples := map[string][]sample{}
	for round := range l.runs {
		for i := range s.contestants {
			c, start := s.contestants[(round+i)%len(s.contestants)], time.Now()
			figures, err := l.try(ctx, s, c)
			if err != nil {
				fmt.Fprintf(l.progress, "%s, %s: failed\n", s.name, c.name)
				return result{}, fmt.Errorf("%s, %s: %w", s.name, c.name, err)
			}
			samples[c.name] = append(samples[c.name], figures)
			fmt.Fprintf(l.progress, "%s, %s, run %d: measured %.1f s of %.1f\n", s.name, c.name, round+1, figures[seconds], time.Since(start).Seconds())
		}
	}
	r := result{s, map[string]sample{}}
	for name, runs := range samples {
		r.medians[name] = median(runs)
	}
	return r, nil
}

func (l *lab) try(ctx context.Context, s scenario, c contestant) (sample, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, l.timeout, fmt.Errorf("it took over %s; raise -timeout", l.timeout))
	defer cancel()
	shape, n := s.shape, s.sizeOf(c, l.scale)
	if c.shape != nil {
		shape = c.shape
	}
	t := &trial{
		lab: l, name: s.name + " " + c.name, work: workload.New(shape, n),
		pack: cmp.Or(c.pack, s.pack, 100), likeAzure: l.azure || s.azure, figures: sample{size: float64(n)},
	}
	if err := t.run(ctx, c.do); err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return t.figures, nil
}
