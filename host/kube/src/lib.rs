//! The engine's view of a real Kubernetes API server.
