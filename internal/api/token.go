package api

import (
	"net/http"

	"github.com/stokerhq/stoker/internal/bearer"
)

// tokenParameter carries the token for Event Grid, which sends the query of
// its endpoint with every request, the validation handshake included.
const tokenParameter = "access_token"

func tokenOf(r *http.Request) string {
	if token, ok := bearer.Of(r); ok {
		return token
	}
	if isFromEventGrid(r) {
		return r.URL.Query().Get(tokenParameter)
	}
	return ""
}
