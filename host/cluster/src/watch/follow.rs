//! The task behind a watch: list, watch, resume, and list again when resuming is impossible.

use super::{Feed, Health, Member};
use crate::{ApiError, Backoff, Clock, Cluster};
use futures::StreamExt;
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::task::coop::consume_budget;
use windlass_model::Object;

const RECONNECT: Backoff =
    Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(10) };
/// A watch that ends sooner, with no event, is retried with a pause, so that it cannot spin.
const SHORTEST_WATCH: Duration = Duration::from_secs(1);
/// Lists in a row, each followed by a watch that expires at once, before that counts as broken.
const PATIENCE: u32 = 3;

/// What must come before the next watch.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Need {
    #[default]
    FirstList,
    List,
    /// The connection broke, so the next may reach a server whose history has gone back.
    VersionCheck,
    Nothing,
}

#[derive(Default)]
struct Progress {
    need: Need,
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
        // Whatever else has kept the watch away, etcd may have been restored meanwhile, or the kind
        // installed afresh. Its versions would not show that once they have caught up.
        if !matches!(error.code, 401 | 403 | 429) && progress.need != Need::FirstList {
            progress.need = Need::List;
        }
        if error.code == 403 && hand_on(&feed, &member, &mut progress) {
            continue;
        }
        let resource = feed.collection.resource.qualified();
        tracing::warn!(resource, %error, "cannot list and watch; retrying");
        if error.is_not_found() {
            feed.members().iter().for_each(|member| member.listener.review());
        }
        feed.set_health(Health::Broken(error.message));
        pause(&feed, &*clock, &mut progress).await;
    }
}

/// Moves a refused member to the back. Returns whether another account is yet to be tried.
fn hand_on(feed: &Feed, refused: &Member, progress: &mut Progress) -> bool {
    refused.listener.review();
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
    if progress.need == Need::VersionCheck {
        let cached = feed.cache.lock().resource_version();
        if account.resource_version(&feed.collection).await? < cached {
            let resource = feed.collection.resource.qualified();
            tracing::warn!(resource, "resourceVersions have gone back; listing again");
            progress.need = Need::List;
        }
    }
    let listed = matches!(progress.need, Need::FirstList | Need::List);
    if listed {
        list(feed, account).await?;
    }
    if progress.need == Need::List {
        feed.members().iter().for_each(|member| member.listener.review());
    }
    progress.need = Need::Nothing;
    match watch(feed, account, progress).await {
        // It is the list that tells whether all is well, unless it has just failed to help.
        Err(error) if error.is_gone() && !(listed && progress.setbacks > PATIENCE) => {
            progress.need = Need::List;
            Ok(())
        }
        ended => ended,
    }
}

async fn list(feed: &Feed, account: &dyn Cluster) -> Result<(), ApiError> {
    feed.cache.lock().begin_list();
    let cached = feed.cache.lock().store().clone();
    let charge = Arc::new(Mutex::new(feed.charge.lock().budget().charge()));
    let charging = charge.clone();
    // What has not changed is not held twice.
    let intake = move |listed: Arc<Object>| {
        let same = cached.get(&listed.key).filter(|held| held.json() == listed.json()).cloned();
        same.unwrap_or_else(|| {
            charging.lock().add(listed.memory_bytes());
            listed
        })
    };
    let listing = account.list_through(&feed.collection, Arc::new(intake)).await?;
    feed.lists.inc();
    let changes = feed.cache.lock().reset(listing);
    for change in changes {
        feed.announce(&change);
        consume_budget().await;
    }
    Ok(())
}

async fn watch(
    feed: &Feed,
    account: &dyn Cluster,
    progress: &mut Progress,
) -> Result<(), ApiError> {
    let resource_version = feed.cache.lock().resource_version();
    let mut events = account.watch(&feed.collection, resource_version).await?;
    let started = Instant::now();
    feed.set_health(Health::Current);
    let ended = loop {
        match events.next().await {
            Some(Ok(event)) => feed.update(|cache| cache.watched(event)),
            // A dropped connection is routine; it is the reconnect that tells whether all is well.
            Some(Err(error)) if error.is_unreachable() => {
                progress.need = Need::VersionCheck;
                break Ok(());
            }
            Some(Err(error)) => break Err(error),
            None => break Ok(()),
        }
        progress.setbacks = 0;
        consume_budget().await;
    };
    if started.elapsed() >= SHORTEST_WATCH {
        progress.setbacks = 0;
    }
    ended
}
