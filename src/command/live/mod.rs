//! What `unmix stream` reads and writes, and whether it keeps up.

mod events;
mod input;
mod output;
mod pace;

use std::{io, path::Path};

use anyhow::{Result, ensure};
use same_file::Handle;

pub use self::{
    events::Events,
    input::Input,
    output::{Output, check_folder},
    pace::Pace,
};

/// Whether the program that read the samples or the events has ended.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

pub fn stdin_is_file() -> bool {
    Handle::stdin().and_then(|stdin| stdin.as_file().metadata()).is_ok_and(|found| found.is_file())
}

/// Refuses to replace the input, or without `force` any file.
fn check_replaceable(path: &Path, force: bool) -> Result<()> {
    let is_input =
        path.is_file() && Handle::from_path(path).is_ok_and(|file| Handle::stdin().is_ok_and(|stdin| stdin == file));
    ensure!(!is_input, "{}: this is the input, and is not replaced", path.display());
    ensure!(force, "{}: it exists already; replace it with --force, or name another place", path.display());
    Ok(())
}
