package proxy_test

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/data/aztables"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue"
)

func columns(n int, value any) props {
	p := props{}
	for i := range n {
		p["c"+strconv.Itoa(i)] = value
	}
	return p
}

// innerError returns the body of a transaction's 202.
func innerError(t *testing.T, err error) string {
	t.Helper()
	wantError(t, err, 202, "")
	reply, _ := errors.AsType[*azcore.ResponseError](err)
	body, err := runtime.Payload(reply.RawResponse)
	must(t, err)
	return string(body)
}

func wantInnerError(t *testing.T, err error, index, status int, code string) {
	t.Helper()
	body := innerError(t, err)
	for _, want := range []string{fmt.Sprintf("HTTP/1.1 %d ", status), `"code":"` + code + `"`, fmt.Sprintf(`"value":"%d:`, index)} {
		if !strings.Contains(body, want) {
			t.Errorf("the reply lacks %s:\n%s", want, body)
		}
	}
}

func TestARowAtALimitIsStoredAndOnePastItIsRefused(t *testing.T) {
	x := func(n int) string { return strings.Repeat("x", n) }
	binary := func(n int) props { return props{"b": make([]byte, n), "b@odata.type": "Edm.Binary"} }
	for _, c := range []struct {
		name, code string
		at, past   props
	}{
		{"properties", "TooManyProperties", columns(252, 1), columns(253, 1)},
		{"name's length", "PropertyNameTooLong", props{x(255): 1}, props{x(256): 1}},
		{"name's characters", "PropertyNameInvalid", props{"_größe9": 1, "名前": 1}, props{"og:image": 1}},
		{"name's start", "PropertyNameInvalid", props{"a1": 1}, props{"1a": 1}},
		{"string", "PropertyValueTooLarge", props{"s": strings.Repeat("😀", 16384)}, props{"s": strings.Repeat("😀", 16384) + "x"}},
		{"binary", "PropertyValueTooLarge", binary(65536), binary(65537)},
		{"row", "EntityTooLarge", columns(16, x(32700)), columns(16, x(32768))},
		{"integer", "InvalidInput", props{"n": 1<<31 - 1, "m": -1 << 31}, props{"n": 1 << 31}},
		{"annotated integer", "InvalidInput", props{"n": 1 << 40, "n@odata.type": "Edm.Double"}, props{"n": 1 << 40, "n@odata.type": "Edm.Int64"}},
		{"key's length", "OutOfRangeInput", props{"RowKey": x(512)}, props{"RowKey": x(513)}},
		{"key's slash", "OutOfRangeInput", props{"RowKey": "a|b"}, props{"RowKey": "a/b"}},
		{"key's control character", "OutOfRangeInput", props{"RowKey": "a\u00a0"}, props{"RowKey": "a\u009f"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newFixture(t)
			f.AllowViolations()
			wantError(t, f.add("p", "r", c.past), 400, c.code)
			wantInnerError(t, f.submit(insert("p", "fine", nil), insert("p", "r", c.past)), 1, 400, c.code)
			must(t, f.add("p", "r", c.at))
			equal(t, "rows stored", len(f.stored()), 1)
			equal(t, "violations", len(f.Proxy.Violations()), 2)
		})
	}
}

func TestATransactionIsOnePartitionOfAHundredDifferentRowsInFourMiB(t *testing.T) {
	f := newFixture(t)
	f.AllowViolations()
	wantInnerError(t, f.submit(insert("p", "a", nil), insert("q", "b", nil)), 1, 400, "CommandsInBatchActOnDifferentPartitions")
	wantInnerError(t, f.submit(insert("p", "a", nil), insert("p", "b", nil), insert("p", "a", nil)), 2, 400, "InvalidDuplicateRow")
	wantInnerError(t, f.submit(inserts("p", 101, nil)...), 100, 400, "InvalidInput")
	wantError(t, f.submit(inserts("p", 100, columns(2, strings.Repeat("x", 21000)))...), 413, "RequestBodyTooLarge")
	must(t, f.submit(inserts("p", 100, columns(2, strings.Repeat("x", 20000)))...))
	equal(t, "rows stored", len(f.stored()), 100)
	equal(t, "violations", len(f.Proxy.Violations()), 4)
}

func TestAFilterTakesFifteenComparisons(t *testing.T) {
	f := newFixture(t)
	f.AllowViolations()
	filter := "PartitionKey eq 'p'" + strings.Repeat(" and (RowKey ne 'it''s eq 1 or x')", 14)
	_, err := list(t, f.table, &aztables.ListEntitiesOptions{Filter: &filter})
	must(t, err)
	_, err = list(t, f.table, &aztables.ListEntitiesOptions{Filter: new(filter + " and n gt 1")})
	wantError(t, err, 400, "InvalidInput")
}

func TestAMessageHasSixtyFourKiB(t *testing.T) {
	f := newFixture(t)
	f.AllowViolations()
	q := f.queue()
	_, err := q.EnqueueMessage(t.Context(), strings.Repeat("x", 64<<10), nil)
	must(t, err)
	_, err = q.EnqueueMessage(t.Context(), strings.Repeat("x", 64<<10+1), nil)
	wantError(t, err, 413, "RequestBodyTooLarge")
	equal(t, "violations", len(f.Proxy.Violations()), 1)
}

func TestVisibilityCannotPassTheExpiry(t *testing.T) {
	f := newFixture(t)
	f.AllowViolations()
	ctx, q := t.Context(), f.queue()
	send := func(ttl, visibility int32) error {
		_, err := q.EnqueueMessage(ctx, "m", &azqueue.EnqueueMessageOptions{TimeToLive: &ttl, VisibilityTimeout: &visibility})
		return err
	}
	wantError(t, send(600, 600), 400, "InvalidQueryParameterValue")
	must(t, send(-1, 600))
	must(t, send(600, 0))

	got, err := q.DequeueMessage(ctx, nil)
	must(t, err)
	hide := func(seconds int32) error {
		m := got.Messages[0]
		_, err := q.UpdateMessage(ctx, *m.MessageID, *m.PopReceipt, "m", &azqueue.UpdateMessageOptions{VisibilityTimeout: &seconds})
		return err
	}
	wantError(t, hide(601), 400, "InvalidQueryParameterValue")
	must(t, hide(300))
	equal(t, "violations", len(f.Proxy.Violations()), 2)
}
