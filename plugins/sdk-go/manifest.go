package windlass

// Access is one thing that a plugin may do with a kind.
type Access string

// Create, Patch and Delete include Read. Status is for the primary only.
const (
	Read   Access = "read"
	Own    Access = "own"
	Create Access = "create"
	Patch  Access = "patch"
	Delete Access = "delete"
	Status Access = "status"
)

// Manifest is what a plugin declares about itself.
type Manifest struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Primary is the kind reconciled one object at a time. Without it, the plugin is called once
	// for the whole cluster.
	Primary Use   `json:"primary,omitzero"`
	Uses    []Use `json:"uses,omitempty"`
	// Serialize says which reconciles must not overlap: object (the default), namespace or plugin.
	Serialize string `json:"serialize,omitempty"`
	// IndependentWrites lets writes to other objects go on after one fails.
	IndependentWrites bool `json:"independentWrites,omitempty"`
	// Finalizer is the one finalizer that the plugin may hold.
	Finalizer     string `json:"finalizer,omitempty"`
	ResyncSeconds uint32 `json:"resyncSeconds,omitempty"`
	ExtraRules    []Rule `json:"extraRules,omitempty"`
}

// Use is one kind that a plugin uses, and how. Make it with [Kind.Use].
type Use struct {
	APIVersion    string   `json:"apiVersion"`
	Kind          string   `json:"kind"`
	Plural        string   `json:"plural"`
	ClusterScoped bool     `json:"clusterScoped,omitempty"`
	Access        []Access `json:"access,omitempty"`
	// Selector is a label selector that narrows the kind's watch.
	Selector string `json:"selector,omitempty"`
	// CrossNamespace allows create, patch and delete outside the primary's namespace.
	CrossNamespace bool `json:"crossNamespace,omitempty"`
	// StatusSubresource points to false if the primary's CRD has none.
	StatusSubresource *bool `json:"statusSubresource,omitempty"`
}

// Rule is a right beyond those that follow from the kinds, such as bind.
type Rule struct {
	APIGroups     []string `json:"apiGroups"`
	Resources     []string `json:"resources"`
	ResourceNames []string `json:"resourceNames,omitempty"`
	Verbs         []string `json:"verbs"`
}
