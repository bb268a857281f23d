package proxy

import (
	"errors"
	"maps"
	"strings"
)

// examined counts, by partition, the rows that Azure would have gone through to
// make a page. Azurite does not tell, so where a filter is more than a range of
// keys, it is asked for the same stretch of that range alone.
func (u *upstream) examined(c *Call, page *Reply, returned int) (map[string]int, error) {
	keyRange, whole := c.filter.keyRange()
	if whole && c.Partition != "" {
		return map[string]int{c.Partition: returned}, nil
	}
	counts := map[string]int{}
	if whole {
		for _, row := range keysOf(page) {
			counts[row.PartitionKey]++
		}
		return counts, nil
	}

	// A table's Shared Key does not sign the query, so the call's headers still serve.
	probe, query := *c, maps.Clone(c.Query)
	path, _, _ := strings.Cut(c.URI, "?")
	query.Del("$top")
	query.Del("$filter")
	query.Set("$select", "PartitionKey,RowKey")
	if keyRange != "" {
		query.Set("$filter", keyRange)
	}
	for end := nextKeys(page); ; {
		probe.URI = path + "?" + strings.ReplaceAll(query.Encode(), "+", "%20")
		stretch, err := u.send(&probe)
		if err != nil || !stretch.OK() {
			return nil, errors.Join(errors.New("count the rows that a query scans"), err)
		}
		for _, row := range keysOf(stretch) {
			if row == end {
				return counts, nil
			}
			counts[row.PartitionKey]++
		}
		if nextKeys(stretch) == (rowKeys{}) {
			return counts, nil
		}
		query.Set("NextPartitionKey", stretch.Header.Get(nextPartitionHeader))
		query.Set("NextRowKey", stretch.Header.Get(nextRowHeader))
	}
}
