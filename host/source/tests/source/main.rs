//! What needs no cluster.

mod authority;
mod credentials;
mod signers;
