package windlass

// WhyUnhealthy says why the object of this name in the primary's namespace is missing or not
// healthy by the kstatus rules. It is empty if the object is well.
func (k Kind[T]) WhyUnhealthy(cx *Context, name string) string {
	return k.WhyUnhealthyIn(cx, cx.Namespace(), name)
}

// WhyUnhealthyIn is [Kind.WhyUnhealthy] in any namespace.
func (k Kind[T]) WhyUnhealthyIn(cx *Context, namespace, name string) string {
	return cx.host.whyUnhealthy(k.Ref(namespace, name))
}

// WhyPending says why this child is not yet both as [Kind.Apply] would make it and healthy. It is
// empty if the child is.
func (k Kind[T]) WhyPending(cx *Context, child *T) string {
	return cx.host.whyPending(k.encode(child))
}

// Child is an object of any kind, for [Context.ApplyInOrder]. Make it with [Kind.Child].
type Child struct {
	ref  Ref
	text string
}

// Child joins an object to its kind. It records nothing.
func (k Kind[T]) Child(object *T) Child { return Child{k.RefTo(object), k.encode(object)} }

// ApplyInOrder applies each child once those before it are up to date and healthy, and keeps the
// rest. It returns what it waits for, which is empty once all are in place and healthy.
func (cx *Context) ApplyInOrder(children ...Child) (reason string) {
	for _, child := range children {
		if reason == "" {
			reason = cx.host.whyPending(child.text)
			cx.host.apply(child.text)
		} else {
			cx.Keep(child.ref)
		}
	}
	return reason
}
