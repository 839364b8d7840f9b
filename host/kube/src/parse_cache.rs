//! A write's result arrives twice with the same text, in the reply and on a watch. It is parsed
//! once.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, LazyLock, Weak};

use parking_lot::Mutex;
use windlass_cluster::ApiError;
use windlass_model::{Kind, Object};

use crate::reply;

/// Well above the writes in flight. A slot that is overwritten costs one more parse.
const SLOTS: usize = 512;

struct Recent {
    hasher: RandomState,
    slots: Mutex<[(u64, Weak<Object>); SLOTS]>,
}

static RECENT: LazyLock<Recent> = LazyLock::new(|| Recent {
    hasher: RandomState::new(),
    slots: Mutex::new(std::array::from_fn(|_| (0, Weak::new()))),
});

pub(crate) fn object(json: &str, kind: &Kind) -> Result<Arc<Object>, ApiError> {
    let hash = RECENT.hasher.hash_one((json.trim_end(), kind));
    let slot = hash as usize % SLOTS;
    let (known, object) = RECENT.slots.lock()[slot].clone();
    if let Some(object) = object.upgrade().filter(|_| known == hash) {
        return Ok(object);
    }
    let object = reply::object(json, kind)?;
    RECENT.slots.lock()[slot] = (hash, Arc::downgrade(&object));
    Ok(object)
}
