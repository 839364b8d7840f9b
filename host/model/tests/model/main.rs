//! The model, driven by scripted native guests.

mod children;
mod limits_manual;
mod manifests;
mod objects;
mod origins;
mod plans;
mod proxies;
mod rbac;
mod secrets;
mod times;
mod world;
