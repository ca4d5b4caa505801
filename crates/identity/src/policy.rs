//! Who may use the deployment, and from where.

use consort_domain::error::Result;
use consort_domain::text::listed;
use consort_protocol::Problem;

use crate::Sso;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Access {
    Invite,
    Signup,
    Guest,
}

pub struct Policy {
    pub access: Access,
    pub allowed_origins: Vec<String>,
    pub sso: Option<Sso>,
}

impl Policy {
    /// `usual` is the host's default for `CONSORT_ACCESS`.
    pub fn read(variable: &dyn Fn(&str) -> Option<String>, usual: Access) -> Result<Self, Problem> {
        let access = match variable("CONSORT_ACCESS").as_deref() {
            None => usual,
            Some("invite") => Access::Invite,
            Some("signup") => Access::Signup,
            Some("guest") => Access::Guest,
            Some(other) => {
                return Err(Problem::bad_request(format!("There is no access mode {other:?}."))
                    .fix("Set CONSORT_ACCESS to invite, signup or guest."));
            }
        };
        let origins = listed(variable("CONSORT_ALLOWED_ORIGINS"));
        let allowed_origins =
            origins.iter().map(|origin| origin.trim_end_matches('/').to_owned()).collect();
        Ok(Self { access, allowed_origins, sso: Sso::read(variable)? })
    }
}
