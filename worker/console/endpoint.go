package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxRequestBytes = 32 << 10

	// requestTimeout is for the few requests that wait for a storage call.
	requestTimeout = 10 * time.Second
)

// endpoint answers a request with JSON.
type endpoint func(*http.Request) (any, error)

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
	defer cancel()
	r = r.WithContext(ctx)
	r.Body = http.MaxBytesReader(w, r.Body, maxRequestBytes)
	if answer, err := e(r); err != nil {
		fail(w, err)
	} else {
		reply(w, http.StatusOK, answer)
	}
}

// refusal is an error that is the request's fault. Any other is storage's.
type refusal struct {
	error
	status int
}

func refuse(status int, format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), status}
}

func fail(w http.ResponseWriter, err error) {
	status := http.StatusBadGateway
	if r, ok := errors.AsType[refusal](err); ok {
		status = r.status
	}
	reply(w, status, map[string]string{"error": err.Error()})
}

func reply(w http.ResponseWriter, status int, answer any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	// A dead letter's body may be any bytes. A failure to write means that the visitor has left.
	_ = json.MarshalWrite(w, answer, jsontext.AllowInvalidUTF8(true), jsontext.EscapeForHTML(true))
}

// decode refuses unknown members, so that a misspelt one cannot widen what is acted on.
func decode[T any](r *http.Request) (v T, err error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return v, refuse(http.StatusRequestEntityTooLarge, "cannot read the request, which may have at most %d bytes: %w", maxRequestBytes, err)
	}
	if err := json.Unmarshal(body, &v, json.RejectUnknownMembers(true)); err != nil {
		return v, refuse(http.StatusBadRequest, "cannot read the request: %w", err)
	}
	return v, nil
}
