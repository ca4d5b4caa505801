//! The log of who did what.

use consort_domain::error::Result;
use consort_protocol::{AuditAction, AuditEntry, AuditList};
use consort_store::{AuditEvent, Owner, Paging, Store};

#[derive(Clone)]
pub struct Audit {
    pub store: Store,
}

impl Audit {
    /// Records what has been done. It cannot be undone by now, so a failure goes to the log instead.
    pub async fn record(&self, event: AuditEvent<'_>) {
        let (action, by, address) =
            (event.action, event.by.map(ToString::to_string), event.address);
        if let Err(error) = self.store.audit(event).await {
            tracing::error!(
                error = format!("{error:#}"),
                ?action,
                by,
                address,
                "an audit entry was not stored"
            );
        }
    }

    pub(crate) async fn note_failure(&self, by: Option<&Owner>, address: &str) -> Result<()> {
        self.store
            .audit(AuditEvent {
                action: AuditAction::SignInFailed,
                by,
                address,
                target: None,
                detail: None,
            })
            .await
    }

    /// What `user_id` did, or what was done to them.
    pub async fn list(
        &self,
        user_id: Option<String>,
        action: Option<AuditAction>,
        paging: &Paging,
    ) -> Result<AuditList> {
        let wanted = |entry: &AuditEntry| {
            action.is_none_or(|action| action == entry.action)
                && (user_id.is_none() || [&entry.user_id, &entry.target].contains(&&user_id))
        };
        let page = self.store.audit_entries(paging, wanted).await?;
        Ok(AuditList { entries: page.items, next_cursor: page.next_cursor })
    }
}
