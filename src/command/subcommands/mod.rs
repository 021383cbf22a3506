//! A file a subcommand: its arguments, and what it prints.

pub mod batch;
pub mod eval;
pub mod inspect;
pub mod listen;
pub mod mix;
pub mod separate;

/// Where results go unless the user says otherwise.
const DEFAULT_OUTPUT: &str = "separated";
