package windlass

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
)

// Kind ties a Kubernetes kind to the type T of its objects, which needs only the fields that the
// plugin uses. Every read also subscribes: the plugin is called again when its answer changes.
type Kind[T any] struct {
	APIVersion, Kind, Plural string
	ClusterScoped            bool
}

// Use is this kind's entry in a manifest.
func (k Kind[T]) Use(access ...Access) Use {
	return Use{APIVersion: k.APIVersion, Kind: k.Kind, Plural: k.Plural, ClusterScoped: k.ClusterScoped, Access: access}
}

// Ref names an object of this kind. The namespace is dropped if the kind is cluster-scoped.
func (k Kind[T]) Ref(namespace, name string) Ref {
	if k.ClusterScoped {
		namespace = ""
	}
	return Ref{k.APIVersion, k.Kind, namespace, name}
}

// RefTo names this object.
func (k Kind[T]) RefTo(object *T) Ref {
	metadata := identify(encode(object)).Metadata
	return k.Ref(metadata.Namespace, metadata.Name)
}

// Get returns the object of this name in the primary's namespace, or nil if there is none.
func (k Kind[T]) Get(cx *Context, name string) (*T, error) {
	return k.GetIn(cx, cx.Namespace(), name)
}

// GetIn is [Kind.Get] in any namespace.
func (k Kind[T]) GetIn(cx *Context, namespace, name string) (*T, error) {
	text, found := cx.host.get(k.Ref(namespace, name))
	if !found {
		return nil, nil
	}
	return decode[T](text)
}

// Find returns the matches, by namespace and name.
func (k Kind[T]) Find(cx *Context, query Query) ([]*T, error) {
	return decodeAll[T](cx.host.find(k.APIVersion, k.Kind, query))
}

// Count is how many objects [Kind.Find] would return, without copying them.
func (k Kind[T]) Count(cx *Context, query Query) int {
	return int(cx.host.count(k.APIVersion, k.Kind, query))
}

// FindBy is [Kind.Find] of the objects that have this value in one of [Use.Indexes].
func (k Kind[T]) FindBy(cx *Context, index, value string, query Query) ([]*T, error) {
	return decodeAll[T](cx.host.findBy(k.APIVersion, k.Kind, query, index, value))
}

// CountBy is how many objects [Kind.FindBy] would return, without copying them.
func (k Kind[T]) CountBy(cx *Context, index, value string, query Query) int {
	return int(cx.host.countBy(k.APIVersion, k.Kind, query, index, value))
}

// IsServed reports whether the cluster has an optional kind. If not, any other use ends the call.
func (k Kind[T]) IsServed(cx *Context) bool { return cx.host.isServed(k.APIVersion, k.Kind) }

// Owned returns the primary's children of this kind, by namespace and name.
func (k Kind[T]) Owned(cx *Context) ([]*T, error) {
	return decodeAll[T](cx.host.owned(k.APIVersion, k.Kind))
}

// IsChild reports whether the object is among [Kind.Owned], as a tracked or retained child is too.
func (k Kind[T]) IsChild(cx *Context, object *T) bool {
	wanted := k.RefTo(object)
	return slices.ContainsFunc(cx.host.owned(k.APIVersion, k.Kind), func(text string) bool {
		metadata := identify(text).Metadata
		return k.Ref(metadata.Namespace, metadata.Name) == wanted
	})
}

// Apply creates or updates a child, of which the plugin manages only the fields given here, so
// tag a field omitempty unless the plugin means to own it.
func (k Kind[T]) Apply(cx *Context, child *T) {
	cx.host.apply(k.encode(child))
}

// ApplyOnce keeps the child of this name as it is, or applies a new one if there is none.
// For a cluster-scoped primary, or a tracked or retained kind, newChild always runs, as it says
// which namespace is meant.
func (k Kind[T]) ApplyOnce(cx *Context, name string, newChild func() *T) (*T, error) {
	namesakes := map[string]string{}
	for _, text := range cx.host.owned(k.APIVersion, k.Kind) {
		metadata := identify(text).Metadata
		if metadata.Name != name {
			continue
		}
		if k.ClusterScoped || (cx.Namespace() != "" && cx.Owns(Metadata{OwnerReferences: metadata.OwnerReferences})) {
			cx.Keep(k.Ref(metadata.Namespace, name))
			return decode[T](text)
		}
		namesakes[metadata.Namespace] = text
	}
	child := newChild()
	namespace := cmp.Or(k.RefTo(child).Namespace, cx.Namespace())
	if text, found := namesakes[namespace]; found {
		cx.Keep(k.Ref(namespace, name))
		return decode[T](text)
	}
	k.Apply(cx, child)
	return child, nil
}

// Create makes an object that is no child: it gets no marks, and is not updated or pruned.
func (k Kind[T]) Create(cx *Context, object *T) {
	cx.host.create(k.encode(object))
}

// encode adds the kind, which T need not hold.
func (k Kind[T]) encode(object *T) string {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal([]byte(encode(object)), &fields); err != nil || fields == nil {
		panic(fmt.Sprintf("this %T is not a Kubernetes object", object))
	}
	fields["apiVersion"], fields["kind"] = []byte(encode(k.APIVersion)), []byte(encode(k.Kind))
	return encode(fields)
}

func decodeAll[T any](texts []string) (objects []*T, err error) {
	objects = make([]*T, len(texts))
	for i, text := range texts {
		if objects[i], err = decode[T](text); err != nil {
			return nil, err
		}
	}
	return objects, nil
}
