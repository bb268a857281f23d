package proxy_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stokerhq/stoker/internal/azurite"
	"github.com/stokerhq/stoker/test/proxy"
)

// batch sends a transaction without the SDK. An operation is "METHOD path body".
func (f *fixture) batch(operations ...string) *proxy.Reply {
	f.t.Helper()
	var body strings.Builder
	body.WriteString("--batch_1\r\nContent-Type: multipart/mixed; boundary=changeset_1\r\n\r\n")
	for _, op := range operations {
		words := strings.SplitN(op+" ", " ", 3)
		fmt.Fprintf(&body, "--changeset_1\r\nContent-Type: application/http\r\nContent-Transfer-Encoding: binary\r\n\r\n"+
			"%s %s/%s HTTP/1.1\r\nAccept: application/json;odata=nometadata\r\nContent-Type: application/json\r\n",
			words[0], f.Proxy.Table, words[1])
		if words[0] == http.MethodDelete {
			body.WriteString("If-Match: *\r\n")
		}
		fmt.Fprintf(&body, "\r\n%s\r\n", strings.TrimSpace(words[2]))
	}
	body.WriteString("--changeset_1--\r\n--batch_1--\r\n")

	req, err := http.NewRequestWithContext(f.t.Context(), http.MethodPost, f.Proxy.Table+"/$batch", strings.NewReader(body.String()))
	must(f.t, err)
	key, err := base64.StdEncoding.DecodeString(azurite.AccountKey)
	must(f.t, err)
	date, mac := time.Now().UTC().Format(http.TimeFormat), hmac.New(sha256.New, key)
	mac.Write([]byte(date + "\n/" + f.Proxy.Account + req.URL.Path))
	req.Header.Set("Authorization", "SharedKeyLite "+f.Proxy.Account+":"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	req.Header.Set("X-Ms-Date", date)
	req.Header.Set("X-Ms-Version", "2019-02-02")
	req.Header.Set("Content-Type", "multipart/mixed; boundary=batch_1")

	resp, err := http.DefaultClient.Do(req)
	must(f.t, err)
	reply, err := io.ReadAll(resp.Body)
	must(f.t, err)
	must(f.t, resp.Body.Close())
	return &proxy.Reply{Status: resp.StatusCode, Header: resp.Header, Body: reply}
}

func TestAHandWrittenTransactionIsUnderstood(t *testing.T) {
	f := newFixture(t)
	must(t, f.add("o'p", "gone", nil))
	hold := f.Proxy.HoldBefore(func(*proxy.Call) bool { return true })
	hold.Release()

	reply := f.batch(
		`POST Things {"PartitionKey":"o'p","RowKey":"new"}`,
		`PUT Things(PartitionKey='o''p',RowKey='a%27%27%20%C3%A9') {"n":1}`,
		`MERGE Things(PartitionKey='o''p',RowKey='m') {"n":1}`,
		`PATCH Things(PartitionKey='o''p',RowKey='p') {"n":1}`,
		`DELETE Things(PartitionKey='o''p',RowKey='gone')`,
	)
	if !reply.OK() {
		t.Fatalf("the transaction failed: %d %s", reply.Status, reply.Body)
	}
	equal(t, "partition", hold.Call().Partition, "o'p")
	equal(t, "row keys", hold.Call().RowKeys, []string{"new", "a' é", "m", "p", "gone"})
	equal(t, "rows", f.stored(), []string{"o'p/a' é", "o'p/m", "o'p/new", "o'p/p"})
}

func TestAMalformedOperationIsAViolation(t *testing.T) {
	f := newFixture(t)
	f.AllowViolations()
	for i, op := range []string{
		`PUT Things(PartitionKey='p',RowKey='o'b') {"n":1}`,
		`PUT Things(PartitionKey='p',RowKey='%zz') {"n":1}`,
		`PUT Things(PartitionKey='p',RowKey='r') {"n":1,"n":2}`,
		`PUT Things(PartitionKey='p',RowKey='r') {"n":[1]}`,
		`POST Things {"PartitionKey":"p",`,
	} {
		reply := f.batch(`POST Things {"PartitionKey":"p","RowKey":"fine"}`, op)
		violations := f.Proxy.Violations()
		if reply.OK() || len(violations) != i+1 || violations[i].Index != 1 {
			t.Fatalf("%s: got %d %s and violations %v", op, reply.Status, reply.Body, violations)
		}
	}
}
