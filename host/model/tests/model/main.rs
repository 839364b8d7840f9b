//! The model, driven by scripted native guests.

mod children;
mod manifests;
mod objects;
mod origins;
mod plans;
mod proxies;
mod secrets;
mod times;
mod world;
