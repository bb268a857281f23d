package oc

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
)

// maxExportRounds is how often an export starts over for other writers of the files.
const maxExportRounds = 10

// Export writes the committed versions to the two files that legacy registries
// read, if they have changed. It is refused with [ErrWouldDrop] or [ErrBadFile].
func (s *Store) Export(ctx context.Context, dryRun bool) (ExportReport, error) {
	state, err := finish(ctx, jobs.OCExport{DryRun: dryRun}, s.exportStep)
	return state.ExportReport, err
}

type exportState struct {
	ExportReport
	Rounds int `json:"rounds"`
}

func (e *exportState) Report() any { return e.ExportReport }

// exportStep is a whole export, since each file is written at once. It takes
// another only if a file changed meanwhile.
func (s *Store) exportStep(ctx context.Context, args jobs.OCExport, state *exportState) (done bool, err error) {
	state.ExportReport = ExportReport{DryRun: args.DryRun, Written: state.Written}

	// The ETags are read before the scan, so an older scan cannot replace a
	// newer one. The details are written first, so no version is listed without them.
	var legacy [2]*legacyFile
	for i, name := range []string{detailsFile, listFile} {
		if legacy[i], err = s.files.readLegacy(ctx, name); err != nil {
			return false, err
		}
	}
	x, err := s.index(ctx, &state.ExportReport)
	if err != nil {
		return false, err
	}
	for _, file := range legacy {
		if err := file.checkKept(x); err != nil {
			return false, err
		}
	}
	for _, file := range legacy {
		content, err := file.revise(x, s.moment().now)
		if content != nil && !args.DryRun {
			err = s.files.writeLegacy(ctx, file, content)
		}
		if err != nil && !storage.Stale(err) {
			return false, err
		}
		if content != nil && !slices.Contains(state.Written, file.name) {
			state.Written = append(state.Written, file.name)
		}
		if err != nil { // another writer, or our own write with its reply lost
			if state.Rounds++; state.Rounds >= maxExportRounds {
				return false, errors.New("another program keeps writing " + file.name + "; switch exportLegacyFiles off in the registries")
			}
			return false, nil
		}
	}
	return true, nil
}

// index reads the committed versions, but for those that would break a registry.
func (s *Store) index(ctx context.Context, report *ExportReport) (index, error) {
	x := index{}
	for v, err := range s.Versions(ctx) {
		if err != nil {
			return nil, err
		}
		if err := v.Component.Validate(); err != nil {
			report.Skipped++
			report.Findings = note(report.Findings, v.Component, err.Error())
			continue
		}
		if x[v.Name] == nil {
			x[v.Name] = map[string]jobs.Publication{}
			report.Components++
		}
		x[v.Name][v.Version] = v.Publication
		report.Versions++
	}
	return x, nil
}

// checkKept refuses an index that would take versions away from legacy registries.
func (l *legacyFile) checkKept(x index) error {
	var dropped []string
	for _, c := range l.listed {
		if _, kept := x[c.Name][c.Version]; !kept {
			dropped = append(dropped, fmt.Sprintf("%.100q", label(c.Component)))
		}
	}
	if len(dropped) == 0 {
		return nil
	}
	return ErrWouldDrop.because("%s lists versions that the table lacks (%d, such as %s); reconcile to add them or, to drop them, delete both legacy files",
		l.name, len(dropped), dropped[0])
}
