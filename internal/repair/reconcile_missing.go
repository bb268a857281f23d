package repair

import (
	"context"
	"html"
	"net/url"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/storage"
)

const (
	// maxLookups is how many of a tenant's missing paths are checked, at a call or two each.
	maxLookups = 200

	// maxNeighbours is how many blobs one lookup lists.
	maxNeighbours = 200
)

// mayBeLostInTrash reports whether a missing blob may have been deleted by a
// job that the ledger has since forgotten.
func (r tenantRun) mayBeLostInTrash(a *asset) bool {
	return !r.args.DryRun && !a.total.WasMissing && (a.total.Items == 0 || isUnambiguous(a.path))
}

// restoreOrReportMissing sees to a path that is in use and has no blob.
func (r tenantRun) restoreOrReportMissing(ctx context.Context, a *asset) error {
	if a.total.IsPageLink(a.path) {
		return nil
	}
	if r.mayBeLostInTrash(a) {
		restored, err := r.media().RestoreLost(ctx, a.path)
		switch {
		case isTemporary(ctx, err):
			return err
		case err != nil:
			r.report.Skipped.addf("%q: %.500v", a.path, err)
		case restored:
			r.report.HalfDeleted.add(a.path)
			return nil
		}
	}
	if a.total.Items == 0 { // It has only a manual count, so the path is meant as it stands.
		r.report.Missing.add(a.path)
		return nil
	}
	return r.reportMissing(ctx, a.path)
}

// reportMissing reports a path that items use and that has no blob, unless it is only
// another reading of text that names a blob.
func (r tenantRun) reportMissing(ctx context.Context, name string) error {
	if r.Lookups >= maxLookups {
		if isUnambiguous(name) {
			r.report.Missing.add(name)
		} else {
			r.report.Doubtful.add(name)
		}
		return nil
	}
	r.Lookups++
	neighbours, _, err := r.blobs().Page(ctx, blobstore.Listing{Prefix: stem(name, len(r.Tenant)+1), PageSize: maxNeighbours}, "")
	if err != nil {
		return err
	}
	session := r.media()
	for _, blob := range neighbours {
		if !sameMention(name, blob.Name) {
			continue
		}
		// Every reading of a mention is counted, so a blob that no item uses is not one.
		hash := storage.Digest(blob.Name)
		if err := session.ReadTotals(ctx, hash); err != nil {
			return err
		}
		if session.Total(hash).Items > 0 || r.AlsoUsed.has(hash) {
			return nil
		}
	}
	r.report.Missing.add(name)
	return nil
}

// isUnambiguous reports whether a path looks like a file's, with nothing that could be read in two ways.
func isUnambiguous(name string) bool {
	last, _ := utf8.DecodeLastRuneInString(name)
	return path.Ext(name) != "" && inWord(last) && !strings.ContainsAny(name, " %?#&")
}

func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// stem is the start that all readings of a path share, and at least its first keep bytes.
func stem(name string, keep int) string {
	file := strings.LastIndex(name, "/")
	for i, r := range name {
		encodable := r >= utf8.RuneSelf && i > file
		if i >= keep && (encodable || !inWord(r) && !strings.ContainsRune("/_-", r)) {
			name = name[:i]
			break
		}
	}
	return strings.TrimRight(name, "_-")
}

// sameMention reports whether one text could be read as both paths: they differ
// only in what is decoded, or in where they end.
func sameMention(a, b string) bool {
	a = decoded(a)
	b = decoded(b)
	if len(a) > len(b) {
		a, b = b, a
	}
	rest, ok := strings.CutPrefix(b, a)
	first, _ := utf8.DecodeRuneInString(rest)
	return ok && !inWord(first)
}

func decoded(name string) string {
	for range 2 { // a name may itself hold what looks encoded
		if plain, err := url.PathUnescape(name); err == nil {
			name = plain
		}
	}
	return html.UnescapeString(name)
}
