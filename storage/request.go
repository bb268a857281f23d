package storage

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/go-json-experiment/json"
)

const (
	acceptRows = "application/json;odata=minimalmetadata"
	jsonType   = "application/json"
)

type tableCall struct {
	method, path, query string
	ifMatch             string
	contentType         string
	body                []byte

	// limit, if set, is where the reply's body is cut off.
	limit int64
}

// url holds the SAS, if any. It must not be logged.
func (t *Table) url(path, query string) string {
	target := t.account.Endpoint(TableKind) + "/" + path
	if query = strings.Trim(query+"&"+t.account.conn.sas, "&"); query != "" {
		target += "?" + query
	}
	return target
}

// send makes one try of a call to the table service.
func (t *Table) send(ctx context.Context, c tableCall) (http.Header, []byte, error) {
	req, err := runtime.NewRequest(ctx, c.method, t.url(c.path, c.query))
	if err != nil {
		return nil, nil, err
	}
	header := req.Raw().Header
	header.Set("x-ms-version", "2019-02-02")
	header.Set("DataServiceVersion", "3.0")
	header.Set("Accept", acceptRows)
	if c.ifMatch != "" {
		header.Set("If-Match", c.ifMatch)
	}
	if c.method == http.MethodPost && c.contentType == jsonType {
		header.Set("Prefer", "return-no-content")
	}
	if c.body != nil {
		if err := req.SetBody(streaming.NopCloser(bytes.NewReader(c.body)), c.contentType); err != nil {
			return nil, nil, err
		}
	}
	runtime.SkipBodyDownload(req)
	resp, err := t.account.rows.Do(req)
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, cmp.Or(c.limit, math.MaxInt64)))
	if err != nil {
		return nil, nil, err
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		e := tableError(resp.StatusCode, body)
		e.Code = cmp.Or(e.Code, resp.Header.Get("x-ms-error-code"))
		e.retryAfter = retryAfter(resp.Header.Get("Retry-After"))
		return nil, nil, e
	}
	return resp.Header, body, nil
}

// tableError reads an OData error. In a transaction its message starts with
// the failing operation's index.
func tableError(status int, body []byte) *Error {
	var reply struct {
		Error struct {
			Code    string `json:"code"`
			Message struct {
				Value string `json:"value"`
			} `json:"message"`
		} `json:"odata.error"`
	}
	_ = json.UnmarshalDecode(newDecoder(body), &reply) // a gateway may answer in any form; the status is enough
	e := &Error{Status: status, Code: reply.Error.Code, index: -1}
	message, _, _ := strings.Cut(reply.Error.Message.Value, "\n")
	if prefix, rest, ok := strings.Cut(message, ":"); ok {
		if index, err := strconv.Atoi(prefix); err == nil {
			e.index, message = index, rest
		}
	}
	e.Message = redact(message)
	return e
}
