//! Components that differ in their digest and in nothing else.

use std::path::Path;

/// The component with a custom section that holds `number`, so that a host compiles it afresh.
pub fn variant_of(component: impl AsRef<Path>, number: u32) -> Vec<u8> {
    padded(component, &number.to_le_bytes())
}

/// The component with a custom section that holds `padding`.
pub fn padded(component: impl AsRef<Path>, padding: &[u8]) -> Vec<u8> {
    let section = [b"\x07padding", padding].concat();
    // LEB128, stretched to five bytes.
    let size: [u8; 5] = std::array::from_fn(|i| {
        (section.len() >> (7 * i)) as u8 & 0x7f | if i < 4 { 0x80 } else { 0 }
    });
    let component = std::fs::read(component).expect("reading a component");
    [&component[..], &[0], &size, &section].concat()
}
