package windlass

// Query says which objects of a kind to find or count.
type Query struct {
	// Namespace is the one to look in. Empty means all that the plugin may use.
	Namespace string
	// Labels must all hold.
	Labels []Requirement
}

// Requirement is a test of one label.
type Requirement struct {
	key    string
	test   labelTest
	values []string
}

// labelTest is numbered as in the contract.
type labelTest uint32

const (
	oneOf labelTest = iota
	noneOf
	present
	absent
)

// OneOf requires a label to have one of these values.
func OneOf(key string, values ...string) Requirement { return Requirement{key, oneOf, values} }

// NoneOf requires a label to be absent, or to have none of these values.
func NoneOf(key string, values ...string) Requirement { return Requirement{key, noneOf, values} }

// Present requires a label to be there.
func Present(key string) Requirement { return Requirement{key, present, nil} }

// Absent requires a label not to be there.
func Absent(key string) Requirement { return Requirement{key, absent, nil} }
