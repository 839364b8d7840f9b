//! The model, driven by scripted native guests.

mod children;
mod manifests;
mod objects;
mod plans;
mod secrets;
mod world;
