package archive

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"github.com/stokerhq/stoker/internal/column"
	"github.com/stokerhq/stoker/storage"
)

const (
	// maxLine holds the largest row, even with each of its characters escaped.
	maxLine = 4 << 20

	// maxProps bounds the memory that a line can take. A table on Azure holds 252.
	maxProps = 1000
)

// Row is one row of a table.
type Row struct {
	Partition, Key string
	Props          storage.Props

	// Literal names an item's fields that are strings although they look like JSON.
	Literal []string

	// Counts is set for a row of the media index that Stoker looks after.
	Counts *Counts
}

// Counts are a blob's manual counts.
type Counts struct {
	// Own is what the application has added to refCount itself.
	Own int64 `json:"own"`

	// Refs is the sum of the media.ref jobs.
	Refs int64 `json:"refs"`

	// Unindexed is set if the index has no such row, because the blob is missing.
	Unindexed bool `json:"unindexed,omitzero"`
}

// line is a row as it is written.
type line struct {
	Partition *string      `json:"partitionKey"`
	Key       *string      `json:"rowKey"`
	Props     column.Typed `json:"properties"`
	Literal   []string     `json:"literal,omitempty"`
	Counts    *Counts      `json:"counts,omitzero"`
}

func (r Row) line() line {
	return line{Partition: &r.Partition, Key: &r.Key, Props: column.TypedOf(r.Props), Literal: r.Literal, Counts: r.Counts}
}

func parseRow(text []byte) (Row, error) {
	var l line
	if err := json.Unmarshal(text, &l, column.Verbatim); err != nil {
		return Row{}, err
	}
	if l.Partition == nil || l.Key == nil || l.Props == nil {
		return Row{}, errors.New("a row needs partitionKey, rowKey and properties")
	}
	return Row{Partition: *l.Partition, Key: *l.Key, Props: l.Props.Props(), Literal: l.Literal, Counts: l.Counts}, nil
}

// check says why a row is none that a table could have sent. It is looser than the
// rules for jobs, because applications store rows that no job could.
func (r Row) check() error {
	for _, key := range []string{r.Partition, r.Key} {
		// A table takes an empty key and U+FFFD, which CheckKey refuses.
		err := storage.CheckKey(strings.ReplaceAll(key, "\uFFFD", "_"))
		if err != nil && key != "" {
			return fmt.Errorf("a key %w", err)
		}
	}
	if len(r.Props) > maxProps {
		return fmt.Errorf("the row has %d properties, which no table holds", len(r.Props))
	}
	for name, v := range r.Props {
		if isReserved(name) {
			return fmt.Errorf("no property can have the name %.100q", name)
		}
		if !isOfType(v) {
			return fmt.Errorf("property %.100q holds %.40q, which is no value of the type %.40q", name, v.JSON, v.Type)
		}
	}
	return r.checkLiteral()
}

func (r Row) checkLiteral() error {
	if len(r.Literal) == 0 {
		return nil
	}
	unnamed := column.Unpack(r.Props)
	for _, name := range r.Literal {
		if _, ok := unnamed[name]; !ok {
			return fmt.Errorf("literal names %.100q twice, or the row has no such field", name)
		}
		delete(unnamed, name)
	}
	return nil
}

// isReserved reports whether a name would change a row's keys or types in a request.
func isReserved(name string) bool {
	return name == "" || name == "PartitionKey" || name == "RowKey" || name == "Timestamp" ||
		strings.HasPrefix(name, "odata.") || strings.Contains(name, "@odata.")
}

func isOfType(v storage.Value) bool {
	quoted := strings.HasPrefix(v.JSON, `"`)
	var err error
	switch v.Type {
	case storage.TypeString:
	case storage.TypeBoolean:
		return v.JSON == "true" || v.JSON == "false"
	case storage.TypeInt32:
		_, err = strconv.ParseInt(v.JSON, 10, 32)
		return err == nil
	case storage.TypeDouble: // NaN and the infinities are strings.
		_, err = strconv.ParseFloat(v.Text(), 64)
		return err == nil
	case storage.TypeInt64:
		_, err = strconv.ParseInt(v.Text(), 10, 64)
		return err == nil
	case storage.TypeBinary:
		_, err = base64.StdEncoding.DecodeString(v.Text())
	case storage.TypeDateTime:
		_, err = time.Parse("2006-01-02T15:04:05", strings.TrimSuffix(v.Text(), "Z"))
		if err != nil {
			_, err = time.Parse(time.RFC3339, v.Text())
		}
	case storage.TypeGUID:
		err = uuid.Validate(v.Text())
	default:
		return false
	}
	return quoted && err == nil
}
