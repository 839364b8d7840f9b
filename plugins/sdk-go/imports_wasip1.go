package windlass

import "bytes"

// The imports of wit/reconcile.wit in the component model's canonical ABI: a record is passed as
// its fields, a string or list as address and length, an option as a flag and its payload. A
// result of more than one word is written to the address in the last parameter.

//go:wasmimport windlass:reconcile/cluster@1.0.0 get
func rawGet(r0, r1, r2, r3, r4, r5, r6, r7, r8 uint32, result address)

//go:wasmimport windlass:reconcile/cluster@1.0.0 find
func rawFind(q0, q1, q2, q3, q4, q5, q6, q7, q8 uint32, result address)

//go:wasmimport windlass:reconcile/cluster@1.0.0 count
func rawCount(q0, q1, q2, q3, q4, q5, q6, q7, q8 uint32) uint32

//go:wasmimport windlass:reconcile/cluster@1.0.0 owned
func rawOwned(k0, k1, k2, k3 uint32, result address)

//go:wasmimport windlass:reconcile/plan@1.0.0 apply
func rawApply(child, length uint32)

//go:wasmimport windlass:reconcile/plan@1.0.0 keep
func rawKeep(r0, r1, r2, r3, r4, r5, r6, r7, r8 uint32)

//go:wasmimport windlass:reconcile/plan@1.0.0 prune
func rawPrune()

//go:wasmimport windlass:reconcile/plan@1.0.0 create
func rawCreate(object, length uint32)

//go:wasmimport windlass:reconcile/plan@1.0.0 patch
func rawPatch(r0, r1, r2, r3, r4, r5, r6, r7, r8, patch, length uint32)

//go:wasmimport windlass:reconcile/plan@1.0.0 delete
func rawDelete(r0, r1, r2, r3, r4, r5, r6, r7, r8 uint32)

//go:wasmimport windlass:reconcile/plan@1.0.0 set-status
func rawSetStatus(status, length uint32)

//go:wasmimport windlass:reconcile/plan@1.0.0 set-finalizer
func rawSetFinalizer(held bool)

//go:wasmimport windlass:reconcile/plan@1.0.0 event
func rawEvent(severity, reason, reasonLength, note, noteLength uint32, hasRef bool, r0, r1, r2, r3, r4, r5, r6, r7, r8 uint32)

//go:wasmimport windlass:reconcile/plan@1.0.0 requeue-after
func rawRequeueAfter(millis uint64)

//go:wasmimport windlass:reconcile/context@1.0.0 settings
func rawSettings(result address)

//go:wasmimport windlass:reconcile/context@1.0.0 now
func rawNow() uint64

//go:wasmimport windlass:reconcile/context@1.0.0 random-bytes
func rawRandomBytes(length uint32, result address)

//go:wasmimport windlass:reconcile/context@1.0.0 log
func rawLog(level, message, length uint32)

// flat is an object-ref or a query as parameters. Both start with a kind and an optional namespace.
type flat [9]uint32

func flatScope(apiVersion, kind, namespace string) (f flat) {
	f[0], f[1] = storeString(apiVersion)
	f[2], f[3] = storeString(kind)
	if namespace != "" {
		f[4] = 1
		f[5], f[6] = storeString(namespace)
	}
	return f
}

func flatRef(ref Ref) flat {
	f := flatScope(ref.APIVersion, ref.Kind, ref.Namespace)
	f[7], f[8] = storeString(ref.Name)
	return f
}

func flatQuery(apiVersion, kind string, query Query) flat {
	var words []uint32
	for _, label := range query.Labels {
		key, keyLength := storeString(label.key)
		values, count := storeStrings(label.values)
		words = append(words, key, keyLength, uint32(label.test), values, count)
	}
	f := flatScope(apiVersion, kind, query.Namespace)
	f[7], f[8] = storeWords(words...), uint32(len(query.Labels))
	return f
}

// newResult is room for the largest result, an option<string>.
func newResult() address { return allocate(3 * wordSize) }

type wasmHost struct{}

func (wasmHost) get(target Ref) (string, bool) {
	defer use()()
	r, result := flatRef(target), newResult()
	rawGet(r[0], r[1], r[2], r[3], r[4], r[5], r[6], r[7], r[8], result)
	return loadOptional(result)
}

func (wasmHost) find(apiVersion, kind string, query Query) []string {
	defer use()()
	q, result := flatQuery(apiVersion, kind, query), newResult()
	rawFind(q[0], q[1], q[2], q[3], q[4], q[5], q[6], q[7], q[8], result)
	return loadStrings(result)
}

func (wasmHost) count(apiVersion, kind string, query Query) uint32 {
	defer use()()
	q := flatQuery(apiVersion, kind, query)
	return rawCount(q[0], q[1], q[2], q[3], q[4], q[5], q[6], q[7], q[8])
}

func (wasmHost) owned(apiVersion, kind string) []string {
	defer use()()
	k, result := flatScope(apiVersion, kind, ""), newResult()
	rawOwned(k[0], k[1], k[2], k[3], result)
	return loadStrings(result)
}

func (wasmHost) apply(child string) {
	defer use()()
	rawApply(storeString(child))
}

func (wasmHost) keep(child Ref) {
	defer use()()
	r := flatRef(child)
	rawKeep(r[0], r[1], r[2], r[3], r[4], r[5], r[6], r[7], r[8])
}

func (wasmHost) prune() { rawPrune() }

func (wasmHost) create(object string) {
	defer use()()
	rawCreate(storeString(object))
}

func (wasmHost) patch(target Ref, mergePatch string) {
	defer use()()
	r := flatRef(target)
	patch, length := storeString(mergePatch)
	rawPatch(r[0], r[1], r[2], r[3], r[4], r[5], r[6], r[7], r[8], patch, length)
}

func (wasmHost) delete(target Ref) {
	defer use()()
	r := flatRef(target)
	rawDelete(r[0], r[1], r[2], r[3], r[4], r[5], r[6], r[7], r[8])
}

func (wasmHost) setStatus(status string) {
	defer use()()
	rawSetStatus(storeString(status))
}

func (wasmHost) setFinalizer(held bool) { rawSetFinalizer(held) }

func (wasmHost) event(severity Severity, reason, note string, regarding *Ref) {
	defer use()()
	var r flat
	if regarding != nil {
		r = flatRef(*regarding)
	}
	reasonAt, reasonLength := storeString(reason)
	noteAt, noteLength := storeString(note)
	rawEvent(uint32(severity), reasonAt, reasonLength, noteAt, noteLength,
		regarding != nil, r[0], r[1], r[2], r[3], r[4], r[5], r[6], r[7], r[8])
}

func (wasmHost) requeueAfter(millis uint64) { rawRequeueAfter(millis) }

func (wasmHost) settings() string {
	defer use()()
	result := newResult()
	rawSettings(result)
	return loadString(result)
}

func (wasmHost) now() uint64 { return rawNow() }

func (wasmHost) randomBytes(length uint32) []byte {
	defer use()()
	result := newResult()
	rawRandomBytes(length, result)
	return bytes.Clone(bytesAt(loadWord(result), length))
}

func (wasmHost) log(level logLevel, message string) {
	defer use()()
	at, length := storeString(message)
	rawLog(uint32(level), at, length)
}
