package windlass

import (
	"context"
	"fmt"
	"log/slog"
)

// logLevel is numbered as in the contract.
type logLevel uint32

const (
	levelDebug logLevel = iota
	levelInfo
	levelWarn
	levelError
)

// This also redirects the package log.
func init() { slog.SetDefault(slog.New(hostLog{})) }

// hostLog writes a record as its message and key=value pairs. The host adds the time.
type hostLog struct{ group, pairs string }

func (hostLog) Enabled(context.Context, slog.Level) bool { return true }

func (h hostLog) WithGroup(name string) slog.Handler {
	h.group += name + "."
	return h
}

func (h hostLog) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, attr := range attrs {
		h.add(attr)
	}
	return h
}

func (h *hostLog) add(attr slog.Attr) bool {
	h.pairs += fmt.Sprintf(" %s%s=%q", h.group, attr.Key, attr.Value.Resolve().String())
	return true
}

func (h hostLog) Handle(_ context.Context, record slog.Record) error {
	record.Attrs(h.add)
	level := levelDebug
	for _, threshold := range []slog.Level{slog.LevelInfo, slog.LevelWarn, slog.LevelError} {
		if record.Level >= threshold {
			level++
		}
	}
	wasmHost{}.log(level, record.Message+h.pairs)
	return nil
}
