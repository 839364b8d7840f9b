//! What needs no cluster.

mod credentials;
