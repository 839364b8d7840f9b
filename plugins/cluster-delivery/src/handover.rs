//! Adds replicas in one cluster before it takes them from another.

/// One ready member's part in a Deployment.
#[derive(Clone, Copy)]
pub struct Share {
    pub planned: u32,
    /// Ready, and not already being removed.
    pub serving: u32,
    /// Whether `serving` is known to describe the copy's present spec.
    pub is_current: bool,
}

/// The replicas that each member should have now: those planned, and as much of its serving surplus
/// as stands in for replicas that are not ready elsewhere. Releasing the surplus one for one lets
/// two Deployments trade places between clusters that are nearly full.
pub fn replicas(shares: &[Share], missing_elsewhere: u64) -> Vec<u32> {
    let missing_in = |share: &Share| {
        let proven = if share.is_current { share.serving } else { 0 };
        // A member with a surplus is giving replicas up, not waiting for any.
        if share.serving > share.planned { 0 } else { u64::from(share.planned - proven) }
    };
    let mut missing = missing_elsewhere + shares.iter().map(missing_in).sum::<u64>();
    let with_stand_ins = |share: &Share| {
        let surplus = share.serving.saturating_sub(share.planned);
        let kept = surplus.min(missing.try_into().unwrap_or(u32::MAX));
        missing -= u64::from(kept);
        share.planned + kept
    };
    shares.iter().map(with_stand_ins).collect()
}

#[cfg(test)]
mod tests {
    use super::{Share, replicas};

    /// From pairs of planned and serving.
    fn shares(pairs: &[(u32, u32)]) -> Vec<Share> {
        pairs
            .iter()
            .map(|&(planned, serving)| Share { planned, serving, is_current: true })
            .collect()
    }

    #[test]
    fn the_surplus_goes_one_for_one_as_its_replacements_become_ready() {
        for (ready, kept) in [(0, 5), (1, 4), (3, 2)] {
            assert_eq!(replicas(&shares(&[(2, 5), (3, ready)]), 0), [kept, 3]);
        }
    }

    #[test]
    fn shrinking_waits_for_nothing_and_growing_is_never_held_back() {
        assert_eq!(replicas(&shares(&[(2, 5), (0, 3)]), 0), [2, 0]);
        assert_eq!(replicas(&shares(&[(7, 5), (1, 0)]), 9), [7, 1]);
    }

    #[test]
    fn a_missing_replica_has_one_stand_in_wherever_it_is_missing() {
        assert_eq!(replicas(&shares(&[(0, 2), (0, 2), (1, 0)]), 2), [2, 1, 1]);
    }

    #[test]
    fn a_stale_status_releases_nothing() {
        let mut shares = shares(&[(0, 3), (3, 3)]);
        shares[1].is_current = false;
        assert_eq!(replicas(&shares, 0), [3, 3]);
    }

    #[test]
    fn as_many_keep_serving_as_before_or_as_planned() {
        for digits in 0..4_u32.pow(6) {
            let digit = |place: u32| digits >> (2 * place) & 3;
            let shares = shares(&[0, 2, 4].map(|place| (digit(place), digit(place + 1))));
            let outcome = replicas(&shares, 0);
            let after: u32 = shares.iter().zip(outcome).map(|(it, now)| it.serving.min(now)).sum();
            let before: u32 = shares.iter().map(|share| share.serving).sum();
            assert_eq!(after, before.min(shares.iter().map(|share| share.planned).sum()));
        }
    }
}
