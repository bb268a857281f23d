// Package bearer holds the rules for the tokens of the HTTP route and the console.
package bearer

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"strings"
)

// minLength makes guessing hopeless, since wrong tokens are not slowed down.
const minLength = 16

// Check accepts at least 16 visible ASCII characters. White space around those,
// such as a file's last line feed, is ignored.
func Check(token string) error {
	bare := strings.TrimSpace(token)
	invisible := func(r rune) bool { return r <= ' ' || r > '~' }
	if len(bare) < minLength || strings.ContainsFunc(bare, invisible) {
		return fmt.Errorf("a token must be at least %d ASCII characters, with no spaces; `openssl rand -hex 16` makes one", minLength)
	}
	return nil
}

// CheckOptional is [Check] that also accepts "", which is no token.
func CheckOptional(token string) error {
	if token == "" {
		return nil
	}
	return Check(token)
}

// Tokens are those that a server accepts. They are held as digests, so that a
// comparison does not even reveal a token's length.
type Tokens [][sha256.Size]byte

// NewTokens fails unless each token passes [Check].
func NewTokens(plain ...string) (Tokens, error) {
	var tokens Tokens
	for _, token := range plain {
		if err := Check(token); err != nil {
			return nil, err
		}
		tokens = append(tokens, digest(token))
	}
	return tokens, nil
}

// Accept reports whether a token is one of t. It takes the same time whichever matches.
func (t Tokens) Accept(token string) bool {
	offered := digest(token)
	matches := 0
	for _, known := range t {
		matches |= subtle.ConstantTimeCompare(offered[:], known[:])
	}
	return matches == 1
}

func digest(token string) [sha256.Size]byte { return sha256.Sum256([]byte(strings.TrimSpace(token))) }

// Of returns the token in a request's Authorization header, or false if that holds none.
func Of(r *http.Request) (string, bool) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return token, strings.EqualFold(scheme, "Bearer")
}
