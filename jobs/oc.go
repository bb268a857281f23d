package jobs

// Component names one version of an OpenComponents component.
type Component struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// Lane batches the jobs of a component, which share a partition.
func (c Component) Lane() Lane { return Lane{Key: c.Name} }

// Publication is what a registry records about a version.
type Publication struct {
	// PublishDate is in milliseconds or, up to 10^11, seconds.
	PublishDate  int64  `json:"publishDate"`
	TemplateSize *int64 `json:"templateSize,omitempty"`
}

// OCReserve claims a version for the publisher that holds Token.
type OCReserve struct {
	Component
	Token string `json:"token"`
	Publication
}

// Kind is "oc.reserve".
func (OCReserve) Kind() string { return "oc.reserve" }

// OCCommit makes a reserved version visible.
type OCCommit struct {
	Component
	Token string `json:"token"`
}

// Kind is "oc.commit".
func (OCCommit) Kind() string { return "oc.commit" }

// OCAbort gives a reservation up.
type OCAbort struct {
	Component
	Token string `json:"token"`
}

// Kind is "oc.abort".
func (OCAbort) Kind() string { return "oc.abort" }

// OCAdd records a version that is already published.
type OCAdd struct {
	Component
	Publication
}

// Kind is "oc.add".
func (OCAdd) Kind() string { return "oc.add" }

// OCReclaim commits or deletes the reservations that are past their time.
type OCReclaim struct {
	DryRun bool `json:"dryRun,omitzero"`
}

// Kind is "oc.reclaim".
func (OCReclaim) Kind() string { return "oc.reclaim" }

// OCReconcile adds the complete versions in storage that have no row.
type OCReconcile struct {
	DryRun bool `json:"dryRun,omitzero"`
}

// Kind is "oc.reconcile".
func (OCReconcile) Kind() string { return "oc.reconcile" }

// OCExport writes the two files that legacy registries read.
type OCExport struct {
	DryRun bool `json:"dryRun,omitzero"`
}

// Kind is "oc.export".
func (OCExport) Kind() string { return "oc.export" }
