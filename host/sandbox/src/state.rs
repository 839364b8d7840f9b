//! All that the host holds for one instance. What most calls never use is made on first use.

use rand::rngs::ChaCha20Rng;
use rand::{Rng, SeedableRng};
use wasmtime::component::ResourceTable;
use wasmtime_wasi::WasiCtx;
use windlass_model::{Call, Refusal, Step};

use crate::budget::{Budget, HostMemory};
use crate::printed::Printed;
use crate::timers::Timers;

/// Per request. A key needs 32 bytes, and seeding Python's generator 2,496.
const MAX_RANDOM_BYTES: u64 = 1 << 20;

pub struct State {
    pub call: Call,
    pub budget: Budget,
    pub printed: Printed,
    pub timers: Timers,
    /// Behind the WASI interfaces that only ever answer "none" or "denied".
    pub unused_wasi: Option<Box<(WasiCtx, ResourceTable)>>,
    random: Option<Box<ChaCha20Rng>>,
}

impl State {
    pub fn new(call: Call, memory: &HostMemory) -> Self {
        Self {
            budget: Budget::new(call.limits(), memory),
            call,
            printed: Printed::default(),
            timers: Timers::default(),
            unused_wasi: None,
            random: None,
        }
    }

    pub fn record(&mut self, step: Step) -> wasmtime::Result<()> {
        let size = step.size();
        self.call.record(step)?;
        self.budget.hold(size);
        Ok(())
    }

    /// One stream serves the contract and WASI. Recordings rely on its algorithm.
    pub fn random(&mut self) -> &mut impl Rng {
        self.random.get_or_insert_with(|| Box::new(ChaCha20Rng::from_seed(self.call.seed())))
    }

    pub fn random_bytes(&mut self, length: u64) -> Result<Vec<u8>, Refusal> {
        if length > MAX_RANDOM_BYTES {
            return Err(Refusal(format!(
                "the plugin asked for {length} random bytes; ask for at most {MAX_RANDOM_BYTES} \
                 at a time"
            )));
        }
        let mut bytes = vec![0; length as usize];
        self.random().fill_bytes(&mut bytes);
        Ok(bytes)
    }

    /// The call, and the end of what the guest wrote to stderr.
    pub fn finish(mut self) -> (Call, String) {
        self.call.peak_memory = self.call.limits().memory_bytes() - self.budget.bytes_left();
        let stderr = self.printed.finish(&mut self.call);
        (self.call, stderr)
    }
}
