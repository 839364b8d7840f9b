//! Where components come from and are kept.
