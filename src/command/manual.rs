//! `unmix completions` and `unmix man`, both made from the command line's own definition.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};
use clap::Command;

use super::terminal::print;

pub const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  unmix completions bash > ~/.local/share/bash-completion/completions/unmix
  unmix completions fish > ~/.config/fish/completions/unmix.fish";

pub const MAN_EXAMPLES: &str = "\
Examples:
  unmix man | man -l -                read the main page now
  unmix man ~/.local/share/man/man1   install it, with a page for each command";

pub fn completions(shell: clap_complete::Shell, mut command: Command) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "unmix", &mut script);
    print(&String::from_utf8(script)?)
}

pub fn man(folder: Option<&PathBuf>, command: Command) -> Result<()> {
    if let Some(folder) = folder {
        let written = fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(command, folder));
        return written.with_context(|| folder.display().to_string());
    }
    let mut page = Vec::new();
    clap_mangen::Man::new(command).render(&mut page)?;
    print(&String::from_utf8(page)?)
}
