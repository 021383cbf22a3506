//! One file for each subcommand: its arguments, and what it prints.

pub mod batch;
pub mod debleed;
pub mod eval;
pub mod inspect;
pub mod listen;
pub mod mix;
pub mod separate;
mod single;
pub mod stream;

use std::path::Path;

use super::settings::Settings;

/// Where results go unless the user says otherwise.
fn default_output(settings: &Settings) -> &'static Path {
    Path::new(if settings.debleed.is_some() { "cleaned" } else { "separated" })
}
