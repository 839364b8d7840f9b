//! The allocator. Every call gets a fresh instance, and the standard allocator starts by growing
//! its memory, which costs the host two system calls. Most calls fit in a fixed arena instead.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Pages that a call never touches cost nothing.
const SIZE: usize = 256 * 1024;

/// All zeroes, so it adds nothing to the component's size.
#[cfg_attr(target_arch = "wasm32", global_allocator)]
static ARENA: Arena = Arena { bytes: UnsafeCell::new([0; SIZE]), used: AtomicUsize::new(0) };

/// Hands out each of its bytes once, and then leaves the work to the standard allocator.
struct Arena {
    bytes: UnsafeCell<[u8; SIZE]>,
    used: AtomicUsize,
}

// SAFETY: `used` advances atomically, so no byte is handed out twice.
unsafe impl Sync for Arena {}

// SAFETY: a block is either an aligned range of the arena that no other block overlaps, or comes
// from `System` and goes back to it.
unsafe impl GlobalAlloc for Arena {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let base = self.bytes.get().cast::<u8>();
        let mut start = 0;
        let claimed = self.used.fetch_update(Relaxed, Relaxed, |used| {
            start = used + ((base.addr() + used).wrapping_neg() & (layout.align() - 1));
            start.checked_add(layout.size()).filter(|&end| end <= SIZE)
        });
        match claimed {
            Ok(_) => base.wrapping_add(start),
            // SAFETY: the caller's promises about `layout` are passed on.
            Err(_) => unsafe { System.alloc(layout) },
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if !self.holds(block) {
            // SAFETY: it came from `System`, with this layout.
            unsafe { System.dealloc(block, layout) }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller promises a live block and a size that is valid for its alignment.
        unsafe {
            if !self.holds(block) {
                return System.realloc(block, layout, size);
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, layout.size().min(size));
            }
            moved
        }
    }
}

impl Arena {
    fn holds(&self, block: *mut u8) -> bool {
        block.addr().wrapping_sub(self.bytes.get().addr()) < SIZE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_stay_aligned_and_apart_as_they_grow_out_of_the_arena() {
        let layout = |index: usize, size| Layout::from_size_align(size, 1 << (index % 8)).unwrap();
        // SAFETY: each block is used within its size, and freed once with its latest layout.
        unsafe {
            let first: Vec<_> = (1..=255).map(|size| ARENA.alloc(layout(size, size))).collect();
            assert!(first.iter().all(|&block| ARENA.holds(block)));
            (1..).zip(&first).for_each(|(size, block)| block.write_bytes(size as u8, size));

            let grow = |(size, block)| ARENA.realloc(block, layout(size, size), size * 16);
            let grown: Vec<_> = (1..).zip(first).map(grow).collect();
            assert!(ARENA.holds(grown[0]) && !ARENA.holds(grown[254]));
            (1..).zip(&grown).for_each(|(size, block)| block.add(size).write_bytes(0, size * 15));

            for (size, block) in (1..).zip(grown) {
                assert_eq!(block.addr() % layout(size, size).align(), 0);
                assert_eq!(std::slice::from_raw_parts(block, size), vec![size as u8; size]);
                ARENA.dealloc(block, layout(size, size * 16));
            }
        }
    }
}
