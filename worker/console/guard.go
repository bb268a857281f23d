package console

import (
	"errors"
	"net"
	"net/http"
	"net/url"

	"github.com/stokerhq/stoker/internal/bearer"
	"github.com/stokerhq/stoker/internal/loopback"
)

const (
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)

// access is what a visitor may do. Each level includes those before it.
type access int

const (
	noAccess access = iota
	mayRead
	mayAct
)

// guard decides who may use the console.
type guard struct {
	loopback bool
	origins  http.CrossOriginProtection

	// Each holds one token, or is nil.
	token, readToken bearer.Tokens
}

func newGuard(address net.Addr, token, readToken string) (*guard, error) {
	acting, err := optionalToken(token)
	if err != nil {
		return nil, err
	}
	reading, err := optionalToken(readToken)
	if err != nil {
		return nil, err
	}
	if acting.Accept(readToken) {
		return nil, errors.New("the console's two tokens are the same, so the one that should only read could change things")
	}
	tcp, ok := address.(*net.TCPAddr)
	return &guard{loopback: ok && tcp.IP.IsLoopback(), token: acting, readToken: reading}, nil
}

func optionalToken(token string) (bearer.Tokens, error) {
	if token == "" {
		return nil, nil
	}
	return bearer.NewTokens(token)
}

func (g *guard) served() bool { return g.loopback || g.asksForToken() }

func (g *guard) asksForToken() bool { return g.token != nil || g.readToken != nil }

// site guards every request.
func (g *guard) site(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("X-Frame-Options", "DENY")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		switch {
		case !g.served():
			http.Error(w, "The console is off, since this address is not loopback. Start the worker with --console-token to serve it.", http.StatusForbidden)
		case g.loopback && !loopback.Is((&url.URL{Host: r.Host}).Hostname()):
			// Any site can point a name of its own at 127.0.0.1, and would then be of the same origin.
			http.Error(w, "The console answers only to localhost or a loopback address.", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// api guards the requests that show or change anything.
func (g *guard) api(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Check lets any GET pass, but here one causes storage calls.
		asPost := r.WithContext(r.Context())
		asPost.Method = http.MethodPost
		granted := g.accessOf(r)
		switch {
		case g.origins.Check(asPost) != nil:
			fail(w, refuse(http.StatusForbidden, "requests from other sites are refused"))
		case granted == noAccess:
			w.Header().Set("WWW-Authenticate", "Bearer")
			fail(w, refuse(http.StatusUnauthorized, "sign in with the worker's --console-token"))
		case granted == mayRead && r.Method == http.MethodPost:
			fail(w, refuse(http.StatusForbidden, "this token only reads; sign in with the worker's --console-token to change anything"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (g *guard) accessOf(r *http.Request) access {
	if !g.asksForToken() {
		return mayAct // The listener is on loopback, or site has refused the request.
	}
	token, isBearer := bearer.Of(r)
	switch {
	case !isBearer:
		return noAccess
	case g.token.Accept(token):
		return mayAct
	case g.readToken.Accept(token):
		return mayRead
	}
	return noAccess
}
