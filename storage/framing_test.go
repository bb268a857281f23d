package storage

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
)

func transactionReply(parts ...string) string {
	const start = "--changesetresponse_1\r\nContent-Type: application/http\r\nContent-Transfer-Encoding: binary\r\n\r\nHTTP/1.1 "
	return "--batchresponse_1\r\nContent-Type: multipart/mixed; boundary=changesetresponse_1\r\n\r\n" +
		start + strings.Join(parts, "\r\n"+start) + "\r\n--changesetresponse_1--\r\n--batchresponse_1--\r\n"
}

func committedReply() string {
	return transactionReply("204 No Content\r\nETag: W/\"1\"\r\n\r\n", "204 No Content\r\n\r\n", "204 No Content\r\netag: W/\"3\"\r\n\r\n")
}

func failedReply(head, code string) string {
	return transactionReply(head + "\r\n\r\n" + `{"odata.error":{"code":"` + code + `","message":{"lang":"en-US","value":"2:It failed.\nRequestId:1"}}}`)
}

func TestAReplyThatIsCutAnywhereIsRightOrLost(t *testing.T) {
	committed, failed := committedReply(), failedReply("404 Not Found", "TableNotFound")
	for n := range len(committed) + 1 {
		etags, err := parseTransactionReply([]byte(committed[:n]), 3)
		if !slices.Equal(etags, []string{`W/"1"`, "", `W/"3"`}) && (n == len(committed) || !errors.Is(err, ErrUnavailable)) {
			t.Errorf("the first %d bytes of a success gave %q, %v", n, etags, err)
		}
	}
	for n := range len(failed) + 1 {
		if _, err := parseTransactionReply([]byte(failed[:n]), 3); !errors.Is(err, ErrUnavailable) {
			t.Errorf("the first %d bytes of a failure gave %v", n, err)
		}
	}
}

func TestAFailedOperationGivesItsIndexAndRetryAfter(t *testing.T) {
	_, err := parseTransactionReply([]byte(failedReply("503 Busy\r\nRetry-After: 7", "ServerBusy")), 3)
	want := Error{Status: http.StatusServiceUnavailable, Code: "ServerBusy", Message: "It failed.", index: 2, retryAfter: 7 * time.Second}
	if got, ok := errors.AsType[*Error](err); !ok || *got != want {
		t.Errorf("got %#v, want %#v", err, want)
	}
}

func FuzzTransactionReply(f *testing.F) {
	for _, body := range []string{
		committedReply(), failedReply("412 Failed", "UpdateConditionNotSatisfied"), "", "HTTP/1.1 ", "HTTP/1.1 400\n{", "ETag: 1\n--",
		transactionReply("204 No Content\r\n", "409 Conflict\r\n", "204 No Content\r\n", "204 No Content\r\n"),
	} {
		f.Add([]byte(body), uint8(1))
	}
	statusLine := regexp.MustCompile(`(?m)^HTTP/1\.1 (.?)`)
	f.Fuzz(func(t *testing.T, body []byte, more uint8) {
		writes := make([]Write, 2+int(more))
		etags, err := parseTransactionReply(body, len(writes))
		if err == nil {
			answers := statusLine.FindAllSubmatch(body, len(writes))
			failed := slices.ContainsFunc(answers, func(answer [][]byte) bool { return string(answer[1]) != "2" })
			if len(etags) != len(writes) || len(answers) != len(writes) || failed {
				t.Errorf("%d operations passed, with the answers %q and the ETags %q", len(writes), answers, etags)
			}
			return
		}
		// Only the service's own word may be held against a row. Anything else is a lost reply.
		if e, ok := errors.AsType[*Error](err); !ok || !errors.Is(e, ErrUnavailable) && (e.Code == "" || !bytes.Contains(body, fmt.Appendf(nil, "HTTP/1.1 %d", e.Status))) {
			t.Errorf("%q is taken for the refusal %#v", body, err)
		}
		if i := culprit(writes, err); i >= len(writes) {
			t.Errorf("operation %d of %d is blamed", i, len(writes))
		}
	})
}

// FuzzTransactionRequest reads a transaction with the standard library, which
// is stricter about framing than Azurite.
func FuzzTransactionRequest(f *testing.F) {
	f.Add("o''b", "50%25 ?", "\r\n--changeset_id--\r\n")
	f.Add(strings.Repeat("\u2028", MaxKeyLength), strings.Repeat("'", MaxKeyLength), "\u2028")
	f.Add(strings.Repeat("語", MaxKeyLength), "a", "")
	f.Add("p", "k", "\xff\xe2\x80")
	sas := "sig=" + strings.Repeat("x", 600)
	account, err := Open(Config{AccountName: strings.Repeat("a", 24), SASToken: sas})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, partition, key, text string) {
		if CheckKey(partition) != nil || CheckKey(key) != nil {
			return
		}
		table := strings.Repeat("T", 63)
		old, props := &Row{Key: key}, Props{"text": String(text), "n": Int(1 << 60)}
		writes := []Write{Insert(key, props), Delete(old), Put(key, old, props)}
		p := account.Table(table).Partition(partition)
		for _, w := range writes {
			if size := len(p.encodeTransaction("id", []Write{w})); size > w.Size() {
				t.Errorf("a %s takes %d bytes, and is counted as %d", w.method, size, w.Size())
			}
		}

		operations := readChangeset(t, p.encodeTransaction("id", writes))
		if len(operations) != len(writes) {
			t.Fatalf("%d writes became %d operations", len(writes), len(operations))
		}
		literal := func(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }
		for i, w := range writes {
			path := "/" + table
			if w.method != http.MethodPost {
				path += "(PartitionKey=" + literal(partition) + ",RowKey=" + literal(key) + ")"
			}
			req, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(operations[i])))
			if err != nil || req.Method != w.method || req.URL.Path != path || req.URL.RawQuery != sas || req.Header.Get("If-Match") != w.etag {
				t.Errorf("%s is read as %+v, %v", operations[i], req, err)
			}
			var got, want map[string]string
			if w.method != http.MethodDelete {
				want = map[string]string{
					"PartitionKey": partition, "RowKey": key, "n": "1152921504606846976", "n@odata.type": "Edm.Int64",
					"text": string([]rune(text)), // with each invalid byte replaced
				}
			}
			_, entity, _ := bytes.Cut(operations[i], []byte("\r\n\r\n"))
			if len(entity) > 0 && json.Unmarshal(entity, &got) != nil || !maps.Equal(got, want) {
				t.Errorf("a %s sends %s, want %q", w.method, entity, want)
			}
		}
	})
}

func readChangeset(t *testing.T, body []byte) (operations [][]byte) {
	t.Helper()
	changeset, err := multipart.NewReader(bytes.NewReader(body), "batch_id").NextPart()
	if err != nil {
		t.Fatal(err)
	}
	_, params, err := mime.ParseMediaType(changeset.Header.Get("Content-Type"))
	if err != nil {
		t.Fatal(err)
	}
	for parts := multipart.NewReader(changeset, params["boundary"]); ; {
		part, err := parts.NextPart()
		if errors.Is(err, io.EOF) {
			return operations
		}
		if err != nil {
			t.Fatal(err)
		}
		operation, err := io.ReadAll(part)
		if err != nil {
			t.Fatal(err)
		}
		operations = append(operations, operation)
	}
}
