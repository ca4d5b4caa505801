//! API keys. Where `of` is absent, an admin is reaching everyone's.

use consort_domain::error::Result;
use consort_domain::limits::{TITLE_CHARACTERS, check_length};
use consort_protocol::{ApiKey, AuditAction, ErrorCode, KeyList, Problem, UserKind};
use consort_store::{Caller, Owner, Paging, Store};

use crate::Audit;

#[derive(Clone)]
pub struct ApiKeys {
    pub store: Store,
    pub audit: Audit,
}

impl ApiKeys {
    pub async fn list(&self, of: Option<&Owner>, paging: &Paging) -> Result<KeyList> {
        let page = self.store.keys(of, paging).await?;
        Ok(KeyList { keys: page.items, next_cursor: page.next_cursor })
    }

    pub async fn create_own(&self, caller: &Caller, name: Option<String>) -> Result<ApiKey> {
        if caller.kind == UserKind::Guest {
            let problem = Problem::new(ErrorCode::Forbidden, "A guest cannot have an API key.");
            return Err(problem.fix("Sign up, which keeps your data.").into());
        }
        self.create(caller, name, &caller.owner.to_string()).await
    }

    pub async fn create(&self, by: &Caller, name: Option<String>, user_id: &str) -> Result<ApiKey> {
        let name = name.unwrap_or_default();
        check_length("name", &name, TITLE_CHARACTERS)?;
        let key = self.store.create_key(name, user_id).await?;
        self.audit
            .record(by.did(AuditAction::KeyCreated, &key.key_id).detail(format!("for {user_id}")))
            .await;
        Ok(key)
    }

    pub async fn revoke(&self, by: &Caller, of: Option<&Owner>, id: &str) -> Result<()> {
        self.store.revoke_key(of, id).await?;
        self.audit.record(by.did(AuditAction::KeyRevoked, id)).await;
        Ok(())
    }
}
