//! Fails a write that the server accepts and does not carry out.

use super::{Stop, Writer};
use windlass_cluster::{ApiError, Cluster};
use windlass_model::text::clip;
use windlass_model::{Action, Decision, Object, Write};

const LONGEST_FIELD: usize = 200;

/// Whether the write sets a status that the server would ignore.
pub async fn status_is_ignored(account: &dyn Cluster, write: &Write) -> Result<bool, ApiError> {
    Ok(write.sets_status_inline()
        && account
            .discover(&write.target.kind)
            .await?
            .is_some_and(|served| served.status_subresource))
}

impl Writer<'_> {
    pub(super) async fn guard_status(&self, write: &Write) -> Result<(), Stop> {
        if !status_is_ignored(&*self.reconciler.account, write).await? {
            return Ok(());
        }
        Err(Stop::NoEffect(format!(
            "it sets the status, which the server would ignore, as {} has the status subresource; \
             leave the status out, or use set-status if it is the primary's",
            write.target.kind.kind
        )))
    }

    /// `stored` is the server's reply to the write.
    pub(super) fn check_effect(
        &self,
        decision: &Decision,
        write: &Write,
        stored: &Object,
    ) -> Result<(), Stop> {
        let must_be_seen = matches!(
            write.action,
            Action::Create(_) | Action::CreateChild(_) | Action::UpdateChild(_)
        );
        if must_be_seen && !self.is_watched(write, stored) {
            return Err(labels_lost());
        }
        write.discarded_field(stored).map_or(Ok(()), |field| {
            Err(Stop::NoEffect(format!(
                "the server accepted it but did not store {}; check the kind's schema, and any \
                 admission webhook or policy that changes it",
                clip(&decision.redactor().text(&field), LONGEST_FIELD)
            )))
        })
    }
}

pub(super) fn labels_lost() -> Stop {
    Stop::NoEffect(
        "the server does not keep the labels by which the plugin watches the object; exempt them \
         from the admission webhook or policy that changes them"
            .into(),
    )
}
