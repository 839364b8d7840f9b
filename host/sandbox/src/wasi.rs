//! WASI 0.2 for guests whose language needs it, with nothing of the machine behind it.
//!
//! Clocks, randomness and the standard streams are implemented here: wasmtime's own would block on
//! an async runtime, beyond the reach of the time limit. The rest is wasmtime's, with no folders,
//! no network and no environment granted.

mod clocks;
mod random;
mod streams;

use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker, Resource, ResourceTable};
use wasmtime_wasi::p2::bindings::sync::sockets::{network, udp_create_socket};
use wasmtime_wasi::p2::bindings::sync::{cli, clocks as wasi_clocks, io, random as wasi_random};
use wasmtime_wasi::p2::{SocketError, SocketResult, UdpSocket};
use wasmtime_wasi::sockets::WasiSocketsView;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use crate::state::State;

pub fn add_to_linker(linker: &mut Linker<State>) -> Result<()> {
    wasmtime_wasi::p2::add_to_linker_sync(linker)?;
    linker.allow_shadowing(true);
    type Own = HasSelf<State>;
    wasi_clocks::wall_clock::add_to_linker::<_, Own>(linker, |state| state)?;
    wasi_clocks::monotonic_clock::add_to_linker::<_, Own>(linker, |state| state)?;
    wasi_random::random::add_to_linker::<_, Own>(linker, |state| state)?;
    wasi_random::insecure::add_to_linker::<_, Own>(linker, |state| state)?;
    wasi_random::insecure_seed::add_to_linker::<_, Own>(linker, |state| state)?;
    io::poll::add_to_linker::<_, Own>(linker, |state| state)?;
    io::streams::add_to_linker::<_, Own>(linker, |state| state)?;
    cli::stdin::add_to_linker::<_, Own>(linker, |state| state)?;
    cli::stdout::add_to_linker::<_, Own>(linker, |state| state)?;
    cli::stderr::add_to_linker::<_, Own>(linker, |state| state)?;
    udp_create_socket::add_to_linker::<_, Own>(linker, |state| state)?;
    linker.allow_shadowing(false);
    Ok(())
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let (ctx, table) = &mut **self.unused_wasi.get_or_insert_with(|| {
            // Programs expect a name: Kubernetes' own Go libraries read it as they start.
            let context = WasiCtx::builder()
                .arg("plugin")
                .allow_tcp(false)
                .allow_udp(false)
                .allow_ip_name_lookup(false)
                .build();
            Box::new((context, ResourceTable::new()))
        });
        WasiCtxView { ctx, table }
    }
}

/// Wasmtime would start an async runtime only to refuse.
impl udp_create_socket::Host for State {
    fn create_udp_socket(
        &mut self,
        _: network::IpAddressFamily,
    ) -> SocketResult<Resource<UdpSocket>> {
        Err(network::ErrorCode::AccessDenied.into())
    }
}

impl network::Host for State {
    fn convert_error_code(&mut self, error: SocketError) -> Result<network::ErrorCode> {
        error.downcast()
    }

    fn network_error_code(
        &mut self,
        error: Resource<io::error::Error>,
    ) -> Result<Option<network::ErrorCode>> {
        network::Host::network_error_code(&mut self.sockets(), error)
    }
}

impl network::HostNetwork for State {
    fn drop(&mut self, handle: Resource<network::Network>) -> Result<()> {
        network::HostNetwork::drop(&mut self.sockets(), handle)
    }
}
