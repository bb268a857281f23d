package proxy

import "strings"

const (
	maxComparisons      = 15
	maxOperations       = 100
	maxTransactionBytes = 4 << 20
)

func checkTableCall(c *Call) *Violation {
	switch {
	case c.Operation == Transaction && len(c.Body) > maxTransactionBytes:
		return tooLarge("transaction", len(c.Body), maxTransactionBytes)
	case c.malformed != nil:
		return badRequest("InvalidInput", "%v", c.malformed)
	case len(c.filter.comparisons) > maxComparisons:
		return badRequest("InvalidInput", "the filter has %d comparisons; the limit is %d", len(c.filter.comparisons), maxComparisons)
	}
	seen := make(map[string]bool, len(c.rows))
	for i, r := range c.rows {
		v := checkRow(r)
		switch {
		case v != nil:
		case i == maxOperations:
			v = badRequest("InvalidInput", "the transaction has %d operations; the limit is %d", len(c.rows), maxOperations)
		case r.partition != c.Partition || !strings.EqualFold(r.table, c.Resource):
			v = badRequest("CommandsInBatchActOnDifferentPartitions", "the transaction also acts on partition %q of %s", r.partition, r.table)
		case seen[r.key]:
			v = badRequest("InvalidDuplicateRow", "the transaction has row %q twice", r.key)
		default:
			seen[r.key] = true
			continue
		}
		v.Index = i
		return v
	}
	return nil
}
