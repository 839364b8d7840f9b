//! When a failure to bind counts. Attempts go by the clock, so that extra calls use none up.

use std::time::Duration;

use windlass_sdk::Timestamp;

use crate::kinds::BindRequest;

const SECONDS_BETWEEN_ATTEMPTS: u64 = 5;
const SHORTEST_WAIT: Duration = Duration::from_secs(1);

pub enum Attempt {
    /// The next attempt is not due yet, so this call is not one.
    Early {
        due_in: Duration,
    },
    Counted {
        next_in: Duration,
    },
    Last,
}

impl Attempt {
    pub fn at(now: Timestamp, request: &BindRequest) -> Self {
        let created = request.metadata.creation_timestamp.unwrap_or(now);
        let due =
            |n: u64| created + Duration::from_secs(n.saturating_mul(SECONDS_BETWEEN_ATTEMPTS));
        let made = request.status.attempts_made().unsigned_abs();
        let limit = request.spec.attempts.max(1).unsigned_abs();
        if now < due(made) {
            Self::Early { due_in: due(made).since(now) }
        } else if made + 1 < limit {
            Self::Counted { next_in: due(made + 1).since(now).max(SHORTEST_WAIT) }
        } else {
            Self::Last
        }
    }
}
