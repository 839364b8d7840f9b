//! Components that differ in their digest and in nothing else.

use std::path::Path;

/// The component with a custom section that holds `number`, so that a host compiles it afresh.
pub fn variant_of(component: impl AsRef<Path>, number: u32) -> Vec<u8> {
    let section_named_n = [0, 6, 1, b'n'];
    let component = std::fs::read(component).expect("reading a component");
    [&component[..], &section_named_n, &number.to_le_bytes()].concat()
}
