//! What only the local host does, or can be set up to do.

mod accounts;
mod first_run;
mod formats;
mod settings;
