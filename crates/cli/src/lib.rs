//! The `consort` command's two halves: the local host, which is the same program as on AWS in one
//! process over one folder, and the client of any deployment.

pub mod client;
pub mod local;
