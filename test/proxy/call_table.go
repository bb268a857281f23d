package proxy

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"
)

func (c *Call) describeTable(path string) {
	table, keys, _ := strings.Cut(path, "(")
	switch {
	case path == "" || c.Query.Has("comp"):
		c.Resource = table
	case table == "Tables":
		c.describeSchemaCall(strings.Trim(keys, "')"))
	case table == "$batch":
		c.Operation = Transaction
		c.rows, c.malformed = parseTransaction(c.Header.Get("Content-Type"), c.Body)
	case c.Method == http.MethodGet && (keys == "" || keys == ")"):
		c.Operation, c.Resource, c.filter = QueryEntities, table, parseFilter(c.Query.Get("$filter"))
		c.Partition, c.RowKeys = c.filter.partition(), c.filter.rowKeys()
	default:
		method := cmp.Or(c.Header.Get("X-Http-Method"), c.Method)
		c.Operation = rowOperation(method)
		c.rows = []row{parseRow(method, path, c.Body)}
	}
	if len(c.rows) > 0 {
		c.Resource, c.Partition = c.rows[0].table, c.rows[0].partition
	}
	for _, r := range c.rows {
		c.RowKeys = append(c.RowKeys, r.key)
	}
}

func (c *Call) describeSchemaCall(table string) {
	switch c.Method {
	case http.MethodGet:
		c.Operation, c.Resource = ListTables, table
	case http.MethodDelete:
		c.Operation, c.Resource = DeleteTable, table
	case http.MethodPost:
		var body struct{ TableName string }
		c.malformed = json.Unmarshal(c.Body, &body)
		c.Operation, c.Resource = CreateTable, body.TableName
	}
}

func rowOperation(method string) Operation {
	switch method {
	case http.MethodGet:
		return GetEntity
	case http.MethodPost:
		return InsertEntity
	case http.MethodPut:
		return UpdateEntity
	case http.MethodPatch, "MERGE":
		return MergeEntity
	case http.MethodDelete:
		return DeleteEntity
	}
	return Other
}
