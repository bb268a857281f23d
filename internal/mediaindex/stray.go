package mediaindex

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stokerhq/stoker/storage"
)

// A stray is an index row that the application filed under another key than its
// blob's hash. Stoker does not write to it, but its count protects the blob.

// maxStrays bounds the keys that one total holds.
const maxStrays = 16

// unescaped lists the punctuation that common percent-encoders leave alone.
var unescaped = []string{
	"/-_.~!*'();?:@&=+$,#", // JavaScript's encodeURI
	"/-_.~!*'()",           // encodeURIComponent, for each segment
	"-_.~!*'()",            // encodeURIComponent, for the whole path
	"/-_.~$&+=:@",          // Go's url.PathEscape, for each segment
	"/-_.~",                // RFC 3986, as in Python, PHP and .NET
}

// encodedHashes returns the hashes of a path's percent-encoded spellings.
func encodedHashes(path string) []string {
	var hashes []string
	for _, kept := range unescaped {
		var encoded strings.Builder
		for _, c := range []byte(path) {
			alphanumeric := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
			if alphanumeric || strings.IndexByte(kept, c) >= 0 {
				encoded.WriteByte(c)
			} else {
				fmt.Fprintf(&encoded, "%%%02X", c)
			}
		}
		if encoded.String() != path {
			hashes = append(hashes, storage.Digest(encoded.String()))
		}
	}
	return distinct(hashes)
}

// AddStray records that the index row with this key is about the blob at path.
// It is for keys that [Session.StrayUses] cannot guess.
func (s *Session) AddStray(ctx context.Context, path, rowKey string) error {
	return s.updateTotals(ctx, []*task{{hash: storage.Digest(path)}}, func(_ *task, total *Total) bool {
		if slices.Contains(total.Strays, rowKey) || len(total.Strays) == maxStrays {
			return false
		}
		total.Path = path
		total.Strays = append(total.Strays, rowKey)
		return true
	})
}

// StrayUses reports which of the blobs have a manual count under
// another key: the hash in upper case, the hash of the percent-encoded path, or
// a key that was given to [Session.AddStray].
func (s *Session) StrayUses(ctx context.Context, paths ...string) (map[string]bool, error) {
	var hashes []string
	for _, path := range paths {
		hashes = append(hashes, storage.Digest(path))
		hashes = append(hashes, encodedHashes(path)...)
	}
	if err := s.ReadTotals(ctx, hashes...); err != nil {
		return nil, err
	}
	keys := map[string][]string{}
	var all []string
	for _, path := range paths {
		hash := storage.Digest(path)
		keys[path] = slices.Concat([]string{strings.ToUpper(hash)}, encodedHashes(path), s.Total(hash).Strays)
		all = append(all, keys[path]...)
	}
	if err := s.index.Reread(ctx, all...); err != nil {
		return nil, err
	}
	used := map[string]bool{}
	for _, path := range paths {
		used[path] = slices.ContainsFunc(keys[path], func(key string) bool { return s.strayCount(key, path) > 0 })
	}
	return used, nil
}

// HasManualCount reports which of the blobs the application counts itself, under any key.
func (s *Session) HasManualCount(ctx context.Context, paths ...string) (map[string]bool, error) {
	counted, err := s.StrayUses(ctx, paths...)
	if err != nil {
		return nil, err
	}
	hashes := make([]string, len(paths))
	for i, path := range paths {
		hashes[i] = storage.Digest(path)
	}
	if err := s.index.Read(ctx, hashes...); err != nil {
		return nil, err
	}
	for i, hash := range hashes {
		total := s.Total(hash)
		if total.OwnCount(s.Record(hash))+total.Deltas > 0 {
			counted[paths[i]] = true
		}
	}
	return counted, nil
}

// strayCount is the manual count under a key, for the blob at path.
func (s *Session) strayCount(key, path string) int64 {
	record := s.Record(key)
	total := s.Total(key)
	switch {
	case record == nil: // A repair may have removed the row, since no blob has its name.
		return total.Own + total.Deltas
	case record.BlobETag() != "" && record.Path() != path: // Another blob really has that name.
		return 0
	default:
		return record.Own() + total.Deltas
	}
}
