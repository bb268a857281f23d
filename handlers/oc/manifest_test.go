package oc

import (
	"slices"
	"testing"

	"github.com/go-json-experiment/json"
)

func TestAStaticFolderMayBeOneNameOrAList(t *testing.T) {
	for _, static := range []string{`"img"`, `["img"]`} {
		var m manifest
		err := json.Unmarshal([]byte(`{"oc": {"files": {"static": `+static+`}}}`), &m)
		if err != nil || !slices.Equal(m.OC.Files.Static, folders{"img"}) {
			t.Errorf("%s gives %q, %v", static, m.OC.Files.Static, err)
		}
	}
}
