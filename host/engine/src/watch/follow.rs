//! The task behind a watch: list, watch, resume, and list again when resuming is impossible.

use super::{Feed, Health, Member};
use crate::ports::{ApiError, Clock, Cluster};
use crate::{Backoff, Cache};
use futures::StreamExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

const RECONNECT: Backoff =
    Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(10) };
/// A watch that ends sooner, with no event, is retried with a pause, so that it cannot spin.
const SHORTEST_WATCH: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Progress {
    listed: bool,
    /// Attempts in a row that got nowhere.
    setbacks: u32,
    /// Accounts in a row that the server refused.
    refusals: usize,
}

pub(super) async fn run(feed: Arc<Feed>, clock: Arc<dyn Clock>) {
    let mut progress = Progress::default();
    feed.joined.notified().await;
    loop {
        // The last member may leave just as another is joining.
        let Some(member) = feed.members().first().cloned() else {
            feed.joined.notified().await;
            continue;
        };
        let Err(error) = attempt(&feed, &*member.account, &mut progress).await else {
            pause(&feed, &*clock, &mut progress).await;
            continue;
        };
        // A kind that was removed starts its history afresh if it comes back.
        progress.listed &= !error.is_gone() && !error.is_not_found();
        if error.code == 403 && hand_on(&feed, &member, &mut progress) {
            continue;
        }
        if !error.is_gone() {
            let resource = feed.collection.resource.qualified();
            tracing::warn!(resource, %error, "cannot list and watch; retrying");
            feed.set_health(Health::Broken(error.message));
        }
        pause(&feed, &*clock, &mut progress).await;
    }
}

/// Moves a refused member to the back. Returns whether another account is yet to be tried.
fn hand_on(feed: &Feed, refused: &Member, progress: &mut Progress) -> bool {
    refused.listener.refused();
    feed.edit_members(|members| {
        members.sort_by_key(|member| Arc::ptr_eq(&member.listener, &refused.listener))
    });
    progress.refusals += 1;
    progress.refusals < feed.members().len()
}

async fn pause(feed: &Feed, clock: &dyn Clock, progress: &mut Progress) {
    if let Some(earlier) = progress.setbacks.checked_sub(1) {
        tokio::select! {
            () = clock.pause(RECONNECT.wait(earlier, clock.seed()[0])) => {}
            () = feed.joined.notified() => {}
        }
    }
    progress.setbacks = progress.setbacks.saturating_add(1);
    progress.refusals = 0;
}

/// Runs until the watch ends. An error means that the cache may be falling behind.
async fn attempt(
    feed: &Feed,
    account: &dyn Cluster,
    progress: &mut Progress,
) -> Result<(), ApiError> {
    if !progress.listed {
        feed.cache.lock().begin_list();
        let listing = account.list(&feed.collection).await?;
        feed.lists.inc();
        feed.update(|cache: &mut Cache| cache.reset(listing));
        progress.listed = true;
    }
    let resource_version = feed.cache.lock().resource_version();
    let mut events = account.watch(&feed.collection, resource_version).await?;
    feed.set_health(Health::Current);
    let started = Instant::now();
    let ended = loop {
        match events.next().await {
            Some(Ok(event)) => feed.update(|cache| cache.watched(event)),
            // A dropped connection is routine; it is the reconnect that tells whether all is well.
            Some(Err(error)) if error.code != 0 => break Err(error),
            Some(Err(_)) | None => break Ok(()),
        }
        progress.setbacks = 0;
    };
    if started.elapsed() >= SHORTEST_WATCH {
        progress.setbacks = 0;
    }
    ended
}
