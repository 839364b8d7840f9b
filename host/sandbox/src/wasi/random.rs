//! All of WASI's randomness comes from the call's seed.

use rand::Rng;
use wasmtime::Result;
use wasmtime_wasi::p2::bindings::random::{insecure, insecure_seed, random};

use crate::state::State;

impl random::Host for State {
    fn get_random_bytes(&mut self, length: u64) -> Result<Vec<u8>> {
        Ok(self.random_bytes(length)?)
    }

    fn get_random_u64(&mut self) -> Result<u64> {
        Ok(self.random().next_u64())
    }
}

impl insecure::Host for State {
    fn get_insecure_random_bytes(&mut self, length: u64) -> Result<Vec<u8>> {
        Ok(self.random_bytes(length)?)
    }

    fn get_insecure_random_u64(&mut self) -> Result<u64> {
        Ok(self.random().next_u64())
    }
}

impl insecure_seed::Host for State {
    /// It seeds hash maps. Were it to vary, so would their order, and with it a plugin's output.
    fn insecure_seed(&mut self) -> Result<(u64, u64)> {
        Ok((0, 0))
    }
}
