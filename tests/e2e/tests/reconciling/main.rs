//! The engine's guarantees, with the real binary on a real API server.

mod children;
mod failures;
mod quiet;
mod reading;
mod sandbox;
mod stage;
