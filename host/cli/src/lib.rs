//! Runs Kubernetes controllers as sandboxed WebAssembly components.
