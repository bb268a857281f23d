package event

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/stokerhq/stoker/internal/messaging"
	"github.com/stokerhq/stoker/storage"
)

// Config says where events go. With no webhook, queue or output, they are off.
type Config struct {
	// Webhooks are URLs that arrays of events are posted to. Each must be HTTPS,
	// unless its host is loopback.
	Webhooks []string

	// Secrets sign the webhooks, and start with "whsec_". Each adds a signature.
	Secrets []string

	// Queue gets the same arrays, in base64.
	Queue string

	// Output gets each event as a line of JSON.
	Output io.Writer

	// Types are the only ones that are sent. None means all.
	Types []string

	// added are the types that a program's own handlers announce.
	added []string
}

// AddTypes lets c choose these types, as well as Stoker's own.
func AddTypes(c *Config, types ...string) { c.added = slices.Concat(c.added, types) }

// CheckTypes keeps a mistyped name from silencing every event. It is apart from
// [Config.Check] because it must wait until every handler has added its types.
func CheckTypes(c Config) error {
	known := slices.Concat(Types(), c.added)
	for _, chosen := range c.Types {
		if !slices.Contains(known, chosen) {
			return fmt.Errorf("there is no type of event %q; choose from %s", chosen, strings.Join(known, ", "))
		}
	}
	return nil
}

// On reports whether c names any receiver.
func (c Config) On() bool { return len(c.Webhooks) > 0 || c.Queue != "" || c.Output != nil }

// Check says what is wrong with c, without repeating a URL or a secret.
func (c Config) Check() error {
	if len(c.Types) > 0 && !c.On() {
		return errors.New("types of event are chosen, but nothing receives them; add a webhook or an events queue")
	}
	_, err := c.webhooks()
	return err
}

func (c Config) webhooks() ([]*webhook, error) {
	var signers []*standardwebhooks.Webhook
	for i, secret := range c.Secrets {
		signer, err := parseSecret(secret)
		if err != nil {
			return nil, fmt.Errorf("webhook secret %d %w", i+1, err)
		}
		signers = append(signers, signer)
	}
	var webhooks []*webhook
	for i, text := range c.Webhooks {
		u, err := parseURL(text)
		if err != nil {
			return nil, fmt.Errorf("webhook %d %w", i+1, err)
		}
		if !slices.Contains(c.Webhooks[:i], text) {
			webhooks = append(webhooks, &webhook{url: u, signers: signers, client: newClient()})
		}
	}
	if len(webhooks) > 0 && len(signers) == 0 {
		return nil, errors.New("a webhook needs a secret to sign with; give one with --webhook-secret")
	}
	return webhooks, nil
}

// addReceivers gives o the receivers that c names.
func (o *Outbox) addReceivers(account *storage.Account, c Config) error {
	webhooks, err := c.webhooks()
	if err != nil {
		return err
	}
	uses := map[string]int{}
	for _, w := range webhooks {
		name := nameOf(w.url)
		uses[name]++
		if uses[name] > 1 { // The URLs differ only in their queries.
			name += "-" + strconv.Itoa(uses[name])
		}
		o.addReceiver(name, w)
	}
	if c.Queue != "" {
		o.addReceiver("queue "+c.Queue, queueSink{messaging.Open(account, c.Queue)}).local = true
	}
	if c.Output != nil {
		o.addReceiver("output", &lineSink{out: c.Output}).local = true
	}
	return nil
}
