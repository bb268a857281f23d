//go:build deploy

package deploy

import (
	"os"
	"path/filepath"
	"testing"
)

// bicep takes any warning as a failure: a misspelt property is no more than that.
func bicep(t *testing.T, args ...string) string {
	t.Helper()
	r := succeed(t, tool(t, "bicep", args...))
	if r.Stderr != "" {
		t.Errorf("bicep %v:\n%s", args, r.Stderr)
	}
	return r.Stdout
}

func TestTheTemplatesBuildAndLintClean(t *testing.T) {
	templates, _ := filepath.Glob("azure/*.bicep")
	if len(templates) == 0 {
		t.Fatal("found no templates")
	}
	for _, path := range templates {
		bicep(t, "lint", path)
		checkVariables(t, bicep(t, "build", "--stdout", path))
	}
}

// The Bicep that CI installs has types only for the preview that led to the stable version.
func TestTheContainerAppHasKnownProperties(t *testing.T) {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("azure")))
	template := replace(t, read(t, "azure/container-apps.bicep"), "containerApps@2025-01-01", "containerApps@2024-02-02-preview")
	bicep(t, "lint", write(t, dir, "container-apps.bicep", replace(t, template, "#disable-next-line BCP081", "")))
}

func TestBlobEventsAreFilteredAndNeverExpire(t *testing.T) {
	template := fromJSON[any](t, bicep(t, "build", "--stdout", "azure/storage.bicep"))
	expect(t, template, map[string]any{"variables/media": "media"})
	for _, resource := range at(template, "resources").([]any) {
		if at(resource, "type") == "Microsoft.EventGrid/systemTopics/eventSubscriptions" {
			expect(t, at(resource, "properties"), map[string]any{
				"filter/subjectBeginsWith": "[format('/blobServices/default/containers/{0}/', variables('media'))]",
				"deliveryWithResourceIdentity/destination/properties/queueMessageTimeToLiveInSeconds": -1,
			})
			return
		}
	}
	t.Error("the template has no event subscription")
}
