//! Turns each route's percentage into whole-number weights for its servers.

/// The greatest weight that HAProxy accepts for a server.
const MAX_WEIGHT: usize = 256;

/// A route's percentage and its number of servers.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    pub percent: usize,
    pub servers: usize,
}

/// The weight of each server of each route.
///
/// Every percentage is multiplied by the same factor, so the routes keep their exact ratio. It is
/// the greatest factor that takes no server over the limit, so that pods get the most even shares.
pub fn server_weights(shares: &[Share]) -> Vec<Vec<usize>> {
    let live = shares.iter().filter(|share| share.percent > 0 && share.servers > 0);
    let factor = live.map(|share| MAX_WEIGHT * share.servers / share.percent).min().unwrap_or(0);
    shares.iter().map(|share| spread(share.percent * factor, share.servers)).collect()
}

/// The first servers take the remainder.
fn spread(total: usize, servers: usize) -> Vec<usize> {
    (0..servers).map(|index| total / servers + usize::from(index < total % servers)).collect()
}
