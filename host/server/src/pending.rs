//! Work that a task polls beside its other work, and can drop.

use futures::future::BoxFuture;

pub(crate) type Pending<T> = Option<BoxFuture<'static, T>>;

/// Waits for the future, if there is one, and takes it away when it is done.
pub(crate) async fn finished<T>(pending: &mut Pending<T>) -> T {
    let Some(future) = pending else {
        return std::future::pending().await;
    };
    let done = future.await;
    *pending = None;
    done
}
