module conformance

go 1.24

require windlass.dev/windlass v0.2.0

replace windlass.dev/windlass => ../../../plugins/sdk-go
