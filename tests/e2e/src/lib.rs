//! Fixtures for the tests that run the binary against a real API server.
