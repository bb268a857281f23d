package storage_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/stokerhq/stoker/internal/azurite"
	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/internal/messaging"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/expect"
	"github.com/stokerhq/stoker/test/proxy"
	"github.com/stokerhq/stoker/test/rig"
)

// secret is valid as a key and as a signature, and opens nothing.
const secret = "c2VjcmV0c2VjcmV0"

type fakeCredential struct{ err error }

func (c fakeCredential) GetToken(_ context.Context, opts policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: "for " + strings.Join(opts.Scopes, " "), ExpiresOn: time.Now().Add(time.Hour)}, c.err
}

func through(p *proxy.Proxy, cfg storage.Config) storage.Config {
	cfg.TableEndpoint, cfg.QueueEndpoint, cfg.BlobEndpoint = p.Table, p.Queue, p.Blob
	return cfg
}

func endpointSettings(p *proxy.Proxy) string {
	return "TableEndpoint=" + p.Table + ";QueueEndpoint=" + p.Queue + ";BlobEndpoint=" + p.Blob + ";"
}

// accountSAS signs by hand, since each SDK signs only for its own service.
func accountSAS(account string) string {
	const permissions, services, types, expiry, version = "rwdlacup", "bqt", "sco", "2100-01-01T00:00:00Z", "2019-02-02"
	key, _ := base64.StdEncoding.DecodeString(azurite.AccountKey)
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(strings.Join([]string{account, permissions, services, types, "", expiry, "", "", version, ""}, "\n")))
	return url.Values{
		"sp": {permissions}, "ss": {services}, "srt": {types}, "se": {expiry}, "sv": {version},
		"sig": {base64.StdEncoding.EncodeToString(mac.Sum(nil))},
	}.Encode()
}

func TestEveryWayOfConnectingReachesAllThreeServices(t *testing.T) {
	for name, config := range map[string]func(p *proxy.Proxy) storage.Config{
		"connection string with a key": func(p *proxy.Proxy) storage.Config {
			return storage.Config{ConnectionString: ` "` + p.ConnectionString() + "\"\n"}
		},
		"connection string with a SAS": func(p *proxy.Proxy) storage.Config {
			return storage.Config{ConnectionString: endpointSettings(p) + "SharedAccessSignature=" + accountSAS(p.Account)}
		},
		"name and key": func(p *proxy.Proxy) storage.Config {
			return through(p, storage.Config{AccountName: p.Account, AccountKey: azurite.AccountKey})
		},
		"SAS token": func(p *proxy.Proxy) storage.Config {
			return through(p, storage.Config{SASToken: "?" + accountSAS(p.Account)})
		},
	} {
		t.Run(name, func(t *testing.T) {
			a, ctx := rig.Open(t, config(rig.New(t).Proxy)), t.Context()
			expect.Must(a.Create(ctx, schema()))(t)

			p := a.Table(tableName).Partition("o'b")
			fill(t, p, "a", "café")
			rows := collect(t, a.Table(tableName).Scan(ctx, storage.Query{Partition: "o'b"}))
			expect.Must(p.Commit(ctx, storage.Delete(rows[0]), storage.Put("café", rows[1], count(1))))(t)
			expect.Equal(t, "row", expect.Must(p.Get(ctx, "café"))(t).Props, count(1))

			f := &fixture{queue: messaging.Open(a, "jobs"), files: blobstore.Open(a, "files")}
			expect.NoError(t, f.queue.Send(ctx, "text", 0))
			expect.NoError(t, f.queue.Renew(ctx, f.receive(t), 0))
			expect.Equal(t, "message", f.receive(t).Text, "text")

			expect.NoError(t, f.files.Copy(ctx, "b", f.files, put(t, f.files, "a/é", "text"), blobstore.If{}))
			expect.Equal(t, "blob", read(t, f.files, "b"), "text")
			if url := f.files.URL("b"); strings.Contains(url, "?") {
				t.Errorf("the public URL %s has a query", url)
			}
		})
	}
}

func TestTheFirstCredentialThatIsSetIsUsed(t *testing.T) {
	p := rig.New(t).Proxy
	var mu sync.Mutex
	var seen []string
	p.Intercept(func(c *proxy.Call, _ func() *proxy.Reply) *proxy.Reply {
		mu.Lock()
		defer mu.Unlock()
		authorization, _, _ := strings.Cut(strings.Replace(c.Header.Get("Authorization"), "Lite", "", 1), ":")
		seen = append(seen, authorization+c.Query.Get("sig"))
		return c.Fail(http.StatusForbidden, "AuthenticationFailed")
	})
	cfg := through(p, storage.Config{
		ConnectionString: "AccountName=first;AccountKey=" + secret + ";SharedAccessSignature=sig=unused",
		AccountName:      "second", AccountKey: secret, SASToken: "sig=third", Credential: fakeCredential{},
	})
	for _, step := range []struct {
		want  string
		unset *string
	}{
		{"SharedKey first", &cfg.ConnectionString},
		{"SharedKey second", &cfg.AccountKey},
		{"third", &cfg.SASToken},
		{"Bearer for https", new(string)},
	} {
		a := rig.Open(t, cfg)
		for _, r := range schema() {
			expect.ErrorIs(t, a.Check(t.Context(), r), storage.ErrUnavailable)
		}
		mu.Lock()
		expect.Equal(t, "credentials sent", seen, []string{step.want, step.want, step.want})
		seen, *step.unset = nil, ""
		mu.Unlock()
	}
}

func TestACredentialThatGivesNoTokenSaysWhy(t *testing.T) {
	cfg := through(rig.New(t).Proxy, storage.Config{Credential: fakeCredential{errors.New("not signed in")}})
	impatient(&cfg)
	for _, r := range schema() {
		err := rig.Open(t, cfg).Check(t.Context(), r)
		expect.ErrorIs(t, err, storage.ErrUnavailable)
		wantText(t, err, "not signed in")
	}
}

func TestEndpointsFollowFromTheSettings(t *testing.T) {
	const keyed = "AccountName=north;AccountKey=" + secret
	azure := [3]string{"https://north.table.core.windows.net", "https://north.queue.core.windows.net", "https://north.blob.core.windows.net"}
	for name, c := range map[string]struct {
		cfg  storage.Config
		want [3]string
	}{
		"a name":              {storage.Config{AccountName: "north", Credential: fakeCredential{}}, azure},
		"a connection string": {storage.Config{ConnectionString: keyed, AccountName: "other"}, azure},
		"another cloud": {
			storage.Config{ConnectionString: strings.ToLower(keyed) + ";endpointsuffix=example;"},
			[3]string{"https://north.table.example", "https://north.queue.example", "https://north.blob.example"},
		},
		"development storage": {
			storage.Config{ConnectionString: "UseDevelopmentStorage=true"},
			[3]string{"http://127.0.0.1:10002/devstoreaccount1", "http://127.0.0.1:10001/devstoreaccount1", "http://127.0.0.1:10000/devstoreaccount1"},
		},
		"an endpoint beats the connection string's": {
			storage.Config{ConnectionString: keyed + ";TableEndpoint=https://a.example;QueueEndpoint=https://b.example/", TableEndpoint: "https://c.example/"},
			[3]string{"https://c.example", "https://b.example", azure[2]},
		},
		"plain HTTP to loopback": {
			storage.Config{SASToken: "sig=x", TableEndpoint: "http://localhost:1/a", QueueEndpoint: "http://[::1]:1/a"},
			[3]string{"http://localhost:1/a", "http://[::1]:1/a", ""},
		},
		"plain HTTP when allowed": {
			storage.Config{SASToken: "sig=x", BlobEndpoint: "http://azurite.example/a", AllowInsecure: true},
			[3]string{"", "", "http://azurite.example/a"},
		},
	} {
		a := rig.Open(t, c.cfg) // which makes no call
		expect.Equal(t, name, [3]string{a.Endpoint(storage.TableKind), a.Endpoint(storage.QueueKind), a.Endpoint(storage.BlobKind)}, c.want)
	}
}

func TestBadSettingsAreExplainedAndNotQuoted(t *testing.T) {
	const keyed = "AccountName=north;AccountKey=" + secret
	for _, c := range []struct {
		cfg  storage.Config
		want string
	}{
		{storage.Config{}, "no storage account is configured"},
		{storage.Config{SASToken: "sig=" + secret}, "no storage account is configured"},
		{storage.Config{ConnectionString: secret}, "part 1 is not Name=value"},
		{storage.Config{ConnectionString: "DefaultEndpointsProtocol=https"}, "neither AccountKey nor SharedAccessSignature"},
		{storage.Config{ConnectionString: "UseDevelopmentStorage=false"}, "neither AccountKey nor SharedAccessSignature"},
		{storage.Config{ConnectionString: "UseDevelopmentStorage=true;DevelopmentStorageProxyUri=http://a.example"}, "spell out the three endpoints"},
		{storage.Config{ConnectionString: "AccountName=north;SharedAccessSignature=?"}, "neither AccountKey nor SharedAccessSignature"},
		{storage.Config{AccountName: "north", SASToken: "?"}, "with a sig parameter"},
		{storage.Config{AccountName: "north", AccountKey: " "}, "account key is blank"},
		{storage.Config{AccountKey: secret}, "needs an account name"},
		{storage.Config{AccountName: secret, AccountKey: secret}, "lower-case letters and digits"},
		{storage.Config{AccountName: "north", AccountKey: secret + "!"}, "not base64"},
		{storage.Config{AccountName: "north", SASToken: "https://a.example/?sv=1&sig=" + secret}, "not a whole URL"},
		{storage.Config{AccountName: "north", SASToken: "sig=" + secret + "\r\n&sv=1"}, "must be a query string"},
		{storage.Config{ConnectionString: keyed, BlobEndpoint: "a.example"}, "blob endpoint: not an http or https URL"},
		{storage.Config{ConnectionString: keyed, BlobEndpoint: "https://a.example?sig=" + secret}, "must hold no query"},
		{storage.Config{ConnectionString: keyed, BlobEndpoint: "https://a:" + secret + "@a.example"}, "must hold no query or password"},
		{storage.Config{ConnectionString: keyed, QueueEndpoint: "http://127.0.0.1.example"}, "--allow-insecure-connection"},
		{storage.Config{ConnectionString: keyed + ";DefaultEndpointsProtocol=http"}, "--allow-insecure-connection"},
		{storage.Config{TableEndpoint: "http://a.example"}, "--allow-insecure-connection"},
	} {
		c.cfg.Credential = fakeCredential{}
		_, err := storage.Open(c.cfg)
		wantText(t, err, c.want)
		if err != nil && strings.Contains(err.Error(), secret) {
			t.Errorf("%q quotes the secret", err)
		}
	}
}

func TestAServiceWithNoEndpointSaysSo(t *testing.T) {
	a := rig.Open(t, storage.Config{SASToken: "sig=x", BlobEndpoint: rig.New(t).Proxy.Blob})
	wantText(t, messaging.Open(a, "jobs").Send(t.Context(), "text", 0), "the queue service has no endpoint")
	wantText(t, errorOf(a.Table(tableName).Partition("p").Get(t.Context(), "a")), "the table service has no endpoint")
}

func TestNoErrorHoldsTheSAS(t *testing.T) {
	echo := func(status int) proxy.Hook {
		return func(c *proxy.Call, _ func() *proxy.Reply) *proxy.Reply {
			body := `{"odata.error":{"code":"Refused","message":{"value":"` + c.URI + `"}}}`
			return &proxy.Reply{Status: status, Header: http.Header{"Location": {c.URI}}, Body: []byte(body)}
		}
	}
	for name, hook := range map[string]proxy.Hook{
		"dropped":    func(*proxy.Call, func() *proxy.Reply) *proxy.Reply { return nil },
		"echoed":     echo(http.StatusBadRequest),
		"redirected": echo(http.StatusTemporaryRedirect),
	} {
		p, ctx := rig.New(t).Proxy, t.Context()
		p.Intercept(hook)
		cfg := through(p, storage.Config{SASToken: "sv=1&sig=" + secret})
		impatient(&cfg)
		a := rig.Open(t, cfg)
		files := blobstore.Open(a, "files")
		for _, err := range []error{
			errorOf(a.Table(tableName).Partition("p").Get(ctx, "a")),
			errorOf(a.Table(tableName).Partition("p").Commit(ctx, inserts("a", "b")...)),
			messaging.Open(a, "jobs").Send(ctx, "text", 0),
			files.Copy(ctx, "b", files, &blobstore.Blob{Name: "a"}, blobstore.If{}),
			errorOf(a.Create(ctx, schema())),
		} {
			if err == nil || strings.Contains(err.Error(), secret) {
				t.Errorf("%s: got %v, want an error without the signature", name, err)
			}
		}
	}
}
