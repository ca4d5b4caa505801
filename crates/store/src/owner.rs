//! Whose data something is, and who is asking for it.

use std::fmt;

use consort_protocol::{DocumentScope, ErrorCode, Problem, UserKind, UserRole};
use serde::{Deserialize, Serialize};

/// The user that the admin token acts as.
pub(crate) const ADMIN: &str = "admin";
/// No user's id starts with an underscore.
pub(crate) const TEAM: &str = "_team";

/// Whose data this is. Every key starts with one, and only authentication makes one.
///
/// It is deserialised from our own queues and rows. No request can carry one, because the wire
/// types cannot name this crate.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Owner(pub(crate) String);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Caller {
    pub owner: Owner,
    pub kind: UserKind,
    pub role: UserRole,
    /// The digest of the session's token or the API key. The admin token has none.
    pub credential: Option<String>,
    /// The network address that the request came from.
    #[serde(default)]
    pub address: String,
}

impl Caller {
    /// The owner of a library that this caller may change.
    pub fn library(&self, scope: DocumentScope) -> Result<Owner, Problem> {
        match (scope, self.role) {
            (DocumentScope::Mine, _) => Ok(self.owner.clone()),
            (DocumentScope::Team, UserRole::Admin) => Ok(Owner(TEAM.to_owned())),
            (DocumentScope::Team, UserRole::User) => Err(Problem::new(
                ErrorCode::Forbidden,
                "Only an admin may change the team's library.",
            )),
        }
    }
}

impl Owner {
    /// The owners of the libraries that this user may read.
    pub fn libraries(&self, kind: UserKind) -> Vec<Self> {
        [self.clone()]
            .into_iter()
            .chain((kind == UserKind::User).then(|| Self(TEAM.to_owned())))
            .collect()
    }

    /// Who holds this user's messages in the search index, apart from their documents.
    pub fn history(&self) -> Self {
        Self(format!("_history.{self}"))
    }

    pub fn scope(&self) -> DocumentScope {
        if self.0 == TEAM { DocumentScope::Team } else { DocumentScope::Mine }
    }

    pub(crate) fn partition(&self) -> String {
        format!("USER#{self}")
    }

    pub(crate) fn folder(&self) -> String {
        format!("owners/{self}")
    }

    /// The key of a file that is removed after a day.
    pub fn scratch(&self, id: &str, name: &str) -> String {
        format!("{}/{name}", self.scratch_folder(id))
    }

    pub fn scratch_folder(&self, id: &str) -> String {
        format!("{}/{id}", self.all_scratch())
    }

    pub(crate) fn all_scratch(&self) -> String {
        format!("scratch/{self}")
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
