package oc

import "fmt"

// Code is why something was refused. Test for one with errors.Is. The sender
// of a job gets it as the outcome's code.
type Code string

// The adapter's two codes.
const (
	ErrAlreadyExists Code = "VERSION_ALREADY_EXISTS"
	ErrInProgress    Code = "VERSION_PUBLISH_IN_PROGRESS"
)

// Stoker's own codes.
const (
	ErrNoReservation Code = "no_reservation" // the token holds none
	ErrAborted       Code = "aborted"        // the token was given up, and reserves no more
	ErrIncomplete    Code = "incomplete"     // the version's files are not all there
	ErrNotConfigured Code = "not_configured" // the work needs a container that [Config] does not name
	ErrBadFile       Code = "bad_file"       // a legacy file is missing or unreadable
	ErrWouldDrop     Code = "would_drop"     // a legacy file lists versions that the table lacks
)

func (c Code) Error() string { return string(c) }

// because returns an error that is c, and reads as the given text.
func (c Code) because(format string, args ...any) error {
	return &refusal{c, fmt.Sprintf(format, args...)}
}

type refusal struct {
	code Code
	text string
}

func (r *refusal) Error() string { return r.text }
func (r *refusal) Unwrap() error { return r.code }
