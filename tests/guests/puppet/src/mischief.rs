//! Ways to strain the sandbox. `black_box` keeps the optimiser from removing them.

use std::hint::black_box;

const MEBIBYTE: usize = 1 << 20;

pub fn spin(turns: u64) {
    for turn in 0..turns {
        black_box(turn);
    }
}

pub fn allocate(mebibytes: u64) {
    for _ in 0..mebibytes {
        black_box(vec![1_u8; MEBIBYTE].leak());
    }
}

/// Keeps nothing in linear memory, so that it is the host's stack that runs out.
#[inline(never)]
pub fn recurse(depth: u64) -> u64 {
    if depth == 0 { 1 } else { recurse(depth - 1).rotate_left(7) ^ depth }
}
