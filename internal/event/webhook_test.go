package event

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"net/netip"
	"strings"
	"testing"
)

// A webhook that is accepted is encrypted or on loopback, and is signed with the key
// that its secret spells. A refusal repeats neither the URL nor the secret. Nothing is sent.
func FuzzWebhookConfig(f *testing.F) {
	const secret = "whsec_dGhpcyBzZWNyZXQgaXMgZm9yIHRlc3RzIG9ubHkhISE="
	for _, url := range []string{"https://u:p@example.com/a?b", "http://127.0.0.1:80", "http://[::1]", "http://localhost.example", "http://localhost@example.com"} {
		f.Add(url, secret)
	}
	f.Add("https://example.com", "whsec_c2hvcnQ=")
	f.Fuzz(func(t *testing.T, url, secret string) {
		const marker = "hush"
		err := Config{Webhooks: []string{url + marker}, Secrets: []string{secret + marker}}.Check()
		if err != nil && strings.Contains(err.Error(), marker) {
			t.Fatal(err)
		}
		webhooks, err := Config{Webhooks: []string{url}, Secrets: []string{secret}}.webhooks()
		if err != nil {
			return
		}

		w := webhooks[0]
		address, _ := netip.ParseAddr(w.url.Hostname())
		local := address.IsLoopback() || strings.EqualFold(w.url.Hostname(), "localhost")
		if w.url.Scheme != "https" && !local {
			t.Fatalf("events would travel in the clear to %s", w.url)
		}
		header := http.Header{}
		if err := w.sign(header, "id", []byte("[]")); err != nil {
			t.Fatal(err)
		}
		key, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte("id." + header.Get("Webhook-Timestamp") + ".[]"))
		want := "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
		if got := header.Get("Webhook-Signature"); got != want || len(key) < minSecretBytes {
			t.Fatalf("a key of %d bytes signs with %s, want %s", len(key), got, want)
		}
	})
}
