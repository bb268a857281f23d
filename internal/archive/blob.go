package archive

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"

	"github.com/stokerhq/stoker/jobs"
)

// Blob describes the member that follows it.
type Blob struct {
	Path               string            `json:"path"`
	Size               int64             `json:"size"`
	ContentType        string            `json:"contentType,omitempty"`
	CacheControl       string            `json:"cacheControl,omitempty"`
	ContentEncoding    string            `json:"contentEncoding,omitempty"`
	ContentLanguage    string            `json:"contentLanguage,omitempty"`
	ContentDisposition string            `json:"contentDisposition,omitempty"`
	Metadata           map[string]string `json:"metadata,omitempty"`

	// Data is set in a blob that was read.
	Data *io.SectionReader `json:"-"`
}

var metadataName = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// Check says why the blob cannot be stored as one of the tenant's.
func (b Blob) Check(tenant string) error {
	if err := (jobs.Media{Tenant: tenant, Path: b.Path}).Validate(); err != nil {
		return err
	}
	if strings.ContainsRune(b.Path, 0) {
		return fmt.Errorf("blob %q has a NUL in its name, which a tar file cannot hold", b.Path)
	}
	headers := []string{b.ContentType, b.CacheControl, b.ContentEncoding, b.ContentLanguage, b.ContentDisposition}
	for name, value := range b.Metadata {
		if !metadataName.MatchString(name) {
			return fmt.Errorf("blob %q has metadata with the name %.100q", b.Path, name)
		}
		headers = append(headers, value)
	}
	if strings.ContainsFunc(strings.Join(headers, ""), func(r rune) bool { return r != '\t' && r <= unicode.MaxASCII && unicode.IsControl(r) }) {
		return fmt.Errorf("blob %q has a control character in a header", b.Path)
	}
	return nil
}
