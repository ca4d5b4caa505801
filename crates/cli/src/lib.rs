//! The local host: the same program as on AWS, in one process over one folder.

pub mod local;
