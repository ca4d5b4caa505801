//! A conversation's workspace. One item lists its files, an attribute each, so that changes to
//! different files never conflict.

use std::collections::{BTreeMap, HashMap};

use consort_domain::error::Result;
use serde::{Deserialize, Serialize};

use crate::{ChatKey, Store, Write};

const FILE: &str = "file:";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorkspaceEntry {
    /// Names the file that holds this version. A folder has none.
    pub content: Option<String>,
    pub size: u64,
    pub mode: u32,
}

impl ChatKey {
    /// Keeps a change to every entry within DynamoDB's 4 KB for an expression.
    pub const WORKSPACE_ENTRIES: usize = 200;

    pub fn workspace_file(&self, content: &str) -> String {
        format!("{}/workspace/{content}", self.folder())
    }

    /// Sets each path to its entry, or with `None` removes it. There must be at least one.
    pub fn change_workspace(
        &self,
        changes: &BTreeMap<String, Option<WorkspaceEntry>>,
    ) -> Result<Write> {
        let clause = |verb: &str, sets: bool| {
            let chosen = changes.values().enumerate().filter(|(_, entry)| entry.is_some() == sets);
            let terms: Vec<String> = chosen
                .map(|(at, _)| if sets { format!("#f{at}=:f{at}") } else { format!("#f{at}") })
                .collect();
            (!terms.is_empty()).then(|| format!("{verb} {}", terms.join(",")))
        };
        let expression = [clause("SET", true), clause("REMOVE", false)]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" ");
        changes.iter().enumerate().try_fold(
            Write::update(self.item("WORKSPACE".to_owned()), expression),
            |write, (at, (path, entry))| {
                let write = write.alias(&format!("f{at}"), format!("{FILE}{path}"));
                if entry.is_some() { write.any(&format!(":f{at}"), entry) } else { Ok(write) }
            },
        )
    }
}

impl Store {
    /// By path. A folder's ends in a slash.
    pub async fn workspace(&self, chat: &ChatKey) -> Result<BTreeMap<String, WorkspaceEntry>> {
        let item: HashMap<String, serde_json::Value> =
            self.table.get(&chat.item("WORKSPACE".to_owned())).await?.unwrap_or_default();
        let files = item
            .into_iter()
            .filter_map(|(name, entry)| Some((name.strip_prefix(FILE)?.to_owned(), entry)));
        files.map(|(path, entry)| Ok((path, serde_json::from_value(entry)?))).collect()
    }
}
