package model

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/storage"
)

// Player is the application: it sends a history's messages and does its actions.
type Player struct {
	account *storage.Account
	send    SendFunc
	sent    map[*Op]time.Time     // when each job was first sent
	own     map[string]int64      // by picture, what has been merged in
	backups map[*Op]storage.Props // by the Backup that made each
}

// SendFunc gets the text of a step's message to the workers.
type SendFunc func(ctx context.Context, step Step, text string) error

// NewPlayer plays into an account, which must be reached without faults.
func NewPlayer(account *storage.Account, send SendFunc) *Player {
	return &Player{account: account, send: send, sent: map[*Op]time.Time{}, own: map[string]int64{}, backups: map[*Op]storage.Props{}}
}

// Ready reports whether all that a step waits for has happened.
func (p *Player) Ready(ctx context.Context, step Step) (bool, error) {
	for _, op := range step.ops() {
		if op.Gap.From != nil && time.Since(p.sent[op.Gap.From]) < op.Gap.Length {
			return false, nil
		}
		if op.After == nil {
			continue
		}
		ended, err := p.ended(ctx, op.After)
		if !ended {
			return false, err
		}
	}
	return true, nil
}

func (p *Player) ended(ctx context.Context, job *Op) (bool, error) {
	for _, at := range job.resultRows() {
		row, err := p.account.Table(at.Table).Partition(at.Partition).Find(ctx, at.Key)
		if row == nil {
			return false, err
		}
		if strings.Contains(row.Props[fingerprintColumn].Text(), job.fingerprint()) {
			return true, nil
		}
	}
	return false, nil
}

// Play does one step that is [Player.Ready], and notes in its ops what only now is known.
func (p *Player) Play(ctx context.Context, step Step) error {
	if step.Action != nil {
		return p.act(ctx, step.Action)
	}
	first := slices.DeleteFunc(slices.Clone(step.Jobs), func(job *Op) bool { return !p.sent[job].IsZero() })
	for _, job := range first {
		job.stamp()
	}
	text, err := step.text()
	if err != nil {
		return err
	}
	err = p.send(ctx, step, text)
	for _, job := range first {
		p.sent[job] = time.Now()
	}
	return err
}

// stamp gives a real time to the jobs that need one. A Trash's is compared with its
// blob's, which has only whole seconds, so it is put a second clear of the upload that matters.
func (op *Op) stamp() {
	for link := op; link != nil; link = link.Then {
		if link.Delay > 0 {
			link.RunAt = time.Now().Add(link.Delay).Truncate(time.Millisecond)
		}
	}
	switch {
	case op.Live:
		op.Time = time.Now().Add(op.Ahead)
	case op.Kind == Trash && op.Overtaken:
		op.Time = time.Now().Add(-time.Second)
	case op.Kind == Trash:
		op.Time = time.Now().Add(time.Second)
	}
}

func (p *Player) act(ctx context.Context, op *Op) error {
	blobs := blobstore.Open(p.account, mediaContainer)
	switch op.Kind {
	case Upload:
		return blobs.Write(ctx, op.Path, op.image(), blobstore.Upload{ContentType: "image/png"})
	case Remove:
		if err := blobs.Delete(ctx, op.Path, blobstore.If{}); !errors.Is(err, storage.ErrNotFound) {
			return err
		}
		return nil
	case Merge:
		return p.merge(ctx, op)
	case Wait:
		return nil
	default:
		return p.actOnItem(ctx, op)
	}
}

func (p *Player) actOnItem(ctx context.Context, op *Op) error {
	partition := p.account.Table(ContentTable).Partition(op.partition())
	for {
		row, err := partition.Find(ctx, op.Item)
		if err != nil {
			return err
		}
		var props storage.Props
		switch {
		case op.Kind == PutBack:
			props = p.backups[op.Source]
		case row == nil && op.After == nil:
			op.Skipped = true
			return nil
		case row == nil:
			return fmt.Errorf("%s has ended, but its item has no row", op.After)
		case op.Kind == Backup:
			p.backups[op] = row.Props
			return nil
		default:
			props = maps.Clone(row.Props)
			for name, value := range op.Fields {
				props[name] = storage.Int(int64(value.(float64))) // Accidents merge only whole numbers.
			}
		}
		_, err = partition.Commit(ctx, storage.Put(op.Item, row, props))
		if !storage.Stale(err) {
			return err
		}
	}
}

// merge counts as an application does: only in a row that is there, and down
// only what it has counted up.
func (p *Player) merge(ctx context.Context, op *Op) error {
	partition := p.account.Table(IndexTable).Partition(op.Tenant + ":Media")
	for {
		row, err := partition.Find(ctx, digest(op.Path))
		if err != nil {
			return err
		}
		op.Skipped = row == nil || min(p.own[op.Path], row.Props.Int("refCount"))+op.Delta < 0
		if op.Skipped {
			return nil
		}
		props := maps.Clone(row.Props)
		props["refCount"] = storage.Int(row.Props.Int("refCount") + op.Delta)
		_, err = partition.Commit(ctx, storage.Put(row.Key, row, props))
		if !storage.Stale(err) {
			p.own[op.Path] += op.Delta
			return err
		}
	}
}
