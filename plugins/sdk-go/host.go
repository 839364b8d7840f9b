package windlass

// host is the contract's imports. Objects are JSON text.
type host interface {
	get(target Ref) (object string, found bool)
	find(apiVersion, kind string, query Query) []string
	count(apiVersion, kind string, query Query) uint32
	owned(apiVersion, kind string) []string

	apply(child string)
	keep(child Ref)
	prune()
	create(object string)
	patch(target Ref, mergePatch string)
	delete(target Ref)
	setStatus(status string)
	setFinalizer(held bool)
	event(severity Severity, reason, note string, regarding *Ref)
	requeueAfter(millis uint64)

	settings() string
	now() uint64
	randomBytes(length uint32) []byte
}
