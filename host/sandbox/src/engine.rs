//! How wasmtime is configured. The compiling child and the host share these settings.

use anyhow::Result;
use wasmtime::{Config, Enabled, Engine, InstanceAllocationStrategy, PoolingAllocationConfig};

/// Instances alive at once, over all plugins. Each reserves 4 GiB of address space but no memory.
pub const SLOTS: u32 = 128;
/// Idle instances that keep their memory for the next call. Those of a replaced version stay until
/// others push them out, so this bounds what swaps leave behind.
const WARM_SLOTS: u32 = 16;
/// A guest has a table of its own, and a few more that link its parts.
pub const TABLES_PER_SLOT: u32 = 4;
/// Every toolchain makes one memory; a composed component has one per part.
pub const MAX_MEMORIES: u32 = 8;
pub const MAX_TABLES: u32 = MAX_MEMORIES * TABLES_PER_SLOT;
/// Go has one element per function. This is 4 MiB of address space for each table.
pub const MAX_TABLE_ELEMENTS: usize = 500_000;
/// Python links each native library as a core instance.
pub const MAX_CORE_INSTANCES: u32 = 1_000;
/// Half the 2 MiB of a Rust thread, so the host's own frames always fit around the guest's.
pub const STACK_BYTES: usize = 1 << 20;

/// An engine that maps fresh memory for each instance. It is all that compiling needs.
pub fn on_demand() -> Result<Engine> {
    Ok(Engine::new(&config())?)
}

/// An engine that reuses address space between instances, which makes a call several times
/// cheaper. It fails where address space is short.
pub fn pooled() -> Result<Engine> {
    // Without the scan, wasmtime clears all that stays resident, touched or not.
    let resident = match PoolingAllocationConfig::is_pagemap_scan_available() {
        true => 4 << 20,
        false => 64 << 10,
    };
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(SLOTS)
        .total_memories(SLOTS)
        .total_tables(SLOTS * TABLES_PER_SLOT)
        .total_core_instances(SLOTS * MAX_CORE_INSTANCES)
        .total_stacks(0)
        .max_core_instances_per_component(MAX_CORE_INSTANCES)
        .max_memories_per_module(MAX_MEMORIES)
        .max_tables_per_module(TABLES_PER_SLOT)
        .table_elements(MAX_TABLE_ELEMENTS)
        .max_component_instance_size(64 << 20)
        .max_core_instance_size(32 << 20)
        .max_unused_warm_slots(WARM_SLOTS)
        .linear_memory_keep_resident(resident)
        .table_keep_resident(resident)
        .pagemap_scan(Enabled::Auto);
    let mut config = config();
    config.allocation_strategy(InstanceAllocationStrategy::Pooling(pool));
    Ok(Engine::new(&config)?)
}

fn config() -> Config {
    let mut config = Config::new();
    config
        .epoch_interruption(true)
        .max_wasm_stack(STACK_BYTES)
        .wasm_memory64(false)
        // A recording must replay alike on any processor. Wasm leaves these two to the hardware.
        .cranelift_nan_canonicalization(true)
        .relaxed_simd_deterministic(true)
        // Both only serve debuggers, and add to the memory that each plugin takes.
        .generate_address_map(false)
        .native_unwind_info(false)
        // Go spreads its data thinly; past this size each instance would copy it.
        .memory_guaranteed_dense_image_size(64 << 20);
    config
}

#[cfg(test)]
mod tests {
    use windlass_model::Digest;

    use super::*;
    use crate::disk_cache::DiskCache;

    #[test]
    fn code_that_was_cached_with_other_floating_point_settings_is_not_reused() {
        let (parent, digest) = (tempfile::tempdir().unwrap(), Digest::of(b"component"));
        let cache = |config: &Config| {
            DiskCache::open(parent.path().join("compiled"), &Engine::new(config).unwrap()).unwrap()
        };
        cache(config().cranelift_nan_canonicalization(false)).put(&digest, b"old").unwrap();
        cache(config().relaxed_simd_deterministic(false)).put(&digest, b"old").unwrap();
        assert_eq!(cache(&config()).get(&digest), None);
        cache(&config()).put(&digest, b"new").unwrap();
        assert_eq!(cache(&config()).get(&digest).unwrap(), b"new");
    }
}
