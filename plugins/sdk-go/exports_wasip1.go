package windlass

import (
	"fmt"
	"os"
	"runtime"
	"strings"
)

// So that a stack trace fits the default log limit.
const maxFrames = 32

// The layout of a write-failure, in bytes.
const (
	failureKind      = 8
	failureNamespace = 16
	failureName      = 28
	failureReason    = 36
	failureMessage   = 44
	failureSize      = 52
)

// The cases of a result, and of the contract's failure.
const (
	resultOK, resultError          = 0, 1
	failureRetry, failurePermanent = 0, 1
)

//go:wasmexport windlass:reconcile/reconciler@1.1.0#describe
func describe() address {
	defer reportPanic()
	if exported == nil {
		panic("the program exports no plugin; call windlass.Export from an init function")
	}
	outcome := uint32(resultOK)
	text, err := exported.describe(wasmHost{})
	if err != nil {
		outcome, text = resultError, err.Error()
	}
	at, length := storeString(text)
	return storeWords(outcome, at, length)
}

//go:wasmexport windlass:reconcile/reconciler@1.1.0#reconcile
func reconcile(hasPrimary bool, primary, primaryLength uint32) address {
	defer reportPanic()
	err := exported.reconcile(wasmHost{}, primaryText(hasPrimary, primary, primaryLength))
	if err == nil {
		return storeWords(resultOK, 0, 0, 0)
	}
	failure := uint32(failureRetry)
	if isPermanent(err) {
		failure = failurePermanent
	}
	at, length := storeString(err.Error())
	return storeWords(resultError, failure, at, length)
}

//go:wasmexport windlass:reconcile/reconciler@1.1.0#report-failure
func reportFailure(hasPrimary bool, primary, primaryLength, first, count uint32) address {
	defer reportPanic()
	failures := make([]WriteFailure, count)
	for i := range failures {
		at := first + uint32(i)*failureSize
		namespace, _ := loadOptional(at + failureNamespace)
		target := Ref{loadString(at), loadString(at + failureKind), namespace, loadString(at + failureName)}
		failures[i] = WriteFailure{target, loadString(at + failureReason), loadString(at + failureMessage)}
	}
	text := primaryText(hasPrimary, primary, primaryLength)
	if err := exported.reportFailure(wasmHost{}, text, failures); err != nil {
		at, length := storeString(err.Error())
		return storeWords(resultError, at, length)
	}
	return storeWords(resultOK, 0, 0)
}

func primaryText(present bool, at address, length uint32) string {
	if !present {
		return ""
	}
	return string(bytesAt(at, length))
}

// reportPanic logs a panic's stack, and then the line that the host shows as the call's error.
func reportPanic() {
	cause := recover()
	if cause == nil {
		return
	}
	var callers [maxFrames]uintptr
	frames, place := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])]), ""
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if strings.HasPrefix(frame.Function, "runtime.") || strings.HasPrefix(frame.Function, "windlass.dev/") {
			continue
		}
		wasmHost{}.log(levelError, fmt.Sprintf("  at %s (%s:%d)", frame.Function, frame.File, frame.Line))
		if place == "" {
			place = fmt.Sprintf(" at %s:%d", frame.File, frame.Line)
		}
	}
	wasmHost{}.log(levelError, fmt.Sprintf("panicked%s: %v", place, cause))
	os.Exit(2)
}
