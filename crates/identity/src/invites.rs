//! Invites, each for one person.

use consort_domain::error::Result;
use consort_domain::limits::{TITLE_CHARACTERS, check_length};
use consort_protocol::{AuditAction, Invite, InviteList, NewInvite, Problem};
use consort_store::{Caller, Paging, Store};
use serde_json::json;

use crate::Audit;

#[derive(Clone)]
pub struct Invites {
    pub store: Store,
    pub audit: Audit,
}

impl Invites {
    pub async fn list(&self, paging: &Paging) -> Result<InviteList> {
        let page = self.store.invites(paging).await?;
        Ok(InviteList { invites: page.items, next_cursor: page.next_cursor })
    }

    pub async fn create(&self, admin: &Caller, new: NewInvite) -> Result<Invite> {
        let (note, days) = (new.note.unwrap_or_default(), new.days.unwrap_or(7));
        check_length("note", &note, TITLE_CHARACTERS)?;
        if !(1..=90).contains(&days) {
            return Err(Problem::bad_request("An invite lasts from 1 to 90 days.").into());
        }
        let invite = self.store.create_invite(admin, new.role, note, days).await?;
        self.audit
            .record(
                admin
                    .did(AuditAction::InviteCreated, &invite.id)
                    .detail(json!({"role": invite.role})),
            )
            .await;
        Ok(invite)
    }

    pub async fn revoke(&self, admin: &Caller, id: &str) -> Result<()> {
        self.store.revoke_invite(id).await?;
        self.audit.record(admin.did(AuditAction::InviteRevoked, id)).await;
        Ok(())
    }
}
