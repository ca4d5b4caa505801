//! What only the local host does, or can be set up to do.

mod first_run;
mod settings;
