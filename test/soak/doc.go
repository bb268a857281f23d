// Package soak holds the long test, which only runs on request:
//
//	go test -tags soak -timeout 3h -v ./test/soak
package soak
