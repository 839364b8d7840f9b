//! The cryptography behind every TLS connection of the process.

use rustls::NamedGroup;

/// Does nothing if the process has a provider already.
pub fn install_tls_provider() {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but kube uses it too")]
    let mut provider = rustls::crypto::ring::default_provider();
    // Each request in flight has a connection, and X25519 costs a fraction of P-384.
    provider.kx_groups.sort_by_key(|group| group.name() != NamedGroup::X25519);
    let _ = provider.install_default();
}
