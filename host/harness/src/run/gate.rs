//! The way from the host to one member, which a scenario opens and closes.

use futures::StreamExt;
use tokio::sync::watch;
use windlass_cluster::{ApiError, WatchStream};

use crate::scenario::format::MemberState;

/// A member's Secret holds its name in place of a kubeconfig, or else this, which is no name.
pub const REFUSED_KUBECONFIG: &str = "(refused)";
const UNREACHABLE: &str = "the scenario has made it unreachable";

pub struct Gate {
    /// As the scenario has set it.
    pub state: watch::Sender<MemberState>,
}

impl Default for Gate {
    fn default() -> Self {
        Self { state: watch::Sender::new(MemberState::Removed) }
    }
}

impl Gate {
    pub fn pass(&self) -> Result<(), ApiError> {
        match *self.state.borrow() {
            MemberState::Unreachable => Err(ApiError::unreachable(UNREACHABLE)),
            _ => Ok(()),
        }
    }

    /// Breaks the watch when the member goes down. A dropped connection would be noticed only at
    /// each watch's next try, and the member's message would name whichever kind came first.
    pub fn guard(&self, events: WatchStream) -> WatchStream {
        let mut state = self.state.subscribe();
        let outage = async move { _ = state.wait_for(|it| *it == MemberState::Unreachable).await };
        let guarded = futures::stream::unfold(Some((events, Box::pin(outage))), |open| async {
            let (mut events, mut outage) = open?;
            tokio::select! {
                biased;
                () = &mut outage => {
                    Some((Err(ApiError::new(503, "ServiceUnavailable", UNREACHABLE)), None))
                }
                event = events.next() => Some((event?, Some((events, outage)))),
            }
        });
        guarded.boxed()
    }
}
