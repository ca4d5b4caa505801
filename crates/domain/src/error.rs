//! The error of everything that does work. Its variants are what a caller must tell apart.

use std::fmt::{self, Display};
use std::time::Duration;

use consort_protocol::Problem;

use crate::run::Superseded;
pub use crate::{bail, ensure, internal};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub enum Error {
    /// Trying again cannot help. The user is shown it, and its code says whether something was not found.
    Refused(Problem),
    /// Another attempt may not meet it.
    Transient { problem: Problem, retry_after: Option<Duration> },
    /// Another worker has the job, or it is no longer wanted.
    Superseded,
    /// A fault of ours or of a service. It is logged, kept from the user, and worth another attempt.
    Internal(anyhow::Error),
}

/// `?` sorts any error into its variant here, and nowhere else. Rust allows no separate impl for
/// [`Problem`] beside this one.
impl<E: Into<anyhow::Error>> From<E> for Error {
    fn from(error: E) -> Self {
        match error.into().downcast::<Problem>() {
            Ok(problem) => Self::Refused(problem),
            Err(error) if error.is::<Superseded>() => Self::Superseded,
            Err(error) => Self::Internal(error),
        }
    }
}

impl From<Error> for Box<dyn std::error::Error + Send + Sync> {
    fn from(error: Error) -> Self {
        format!("{error:#}").into()
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(problem) | Self::Transient { problem, .. } => problem.fmt(f),
            Self::Superseded => Superseded.fmt(f),
            Self::Internal(error) => error.fmt(f),
        }
    }
}

impl Error {
    pub fn internal(message: String) -> Self {
        Self::Internal(anyhow::Error::msg(message))
    }
}

/// Says what was being done when an internal error was met. Other errors speak for themselves.
pub trait Context<T>: Sized {
    fn with_context<D: Display>(self, doing: impl FnOnce() -> D) -> Result<T>;

    fn context(self, doing: impl Display) -> Result<T> {
        self.with_context(|| doing)
    }
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn with_context<D: Display>(self, doing: impl FnOnce() -> D) -> Result<T> {
        self.map_err(|error| match error.into() {
            Error::Internal(error) => Error::Internal(error.context(doing().to_string())),
            other => other,
        })
    }
}

impl<T> Context<T> for Option<T> {
    fn with_context<D: Display>(self, lacking: impl FnOnce() -> D) -> Result<T> {
        self.ok_or_else(|| Error::internal(lacking().to_string()))
    }
}

#[macro_export]
macro_rules! internal {
    ($($message:tt)+) => { $crate::error::Error::internal(format!($($message)+)) };
}

#[macro_export]
macro_rules! bail {
    ($($message:tt)+) => { return Err($crate::internal!($($message)+)) };
}

#[macro_export]
macro_rules! ensure {
    ($holds:expr, $($message:tt)+) => {
        match $holds {
            true => {}
            false => $crate::bail!($($message)+),
        }
    };
}
