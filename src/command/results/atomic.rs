//! Writing one small file whole or not at all.

use std::{
    fs::File,
    io::{self, Write},
    path::{self, Path},
};

use anyhow::{Context, Result};

/// Replaces a small file in one step, so that no reader and no crash sees half of it.
pub fn write_atomically(path: &Path, content: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        let create = |path: &Path| File::create_new(path);
        let mut file = tempfile::Builder::new().make_in(path::absolute(path)?.with_file_name(""), create)?;
        file.write_all(content)?;
        file.as_file().sync_data()?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| path.display().to_string())
}
