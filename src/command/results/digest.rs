//! Hashes that tell files, recordings and paths apart.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::Path,
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// Files are hashed in blocks of this many bytes.
const BLOCK: u64 = 1 << 16;
/// A recording is known by this many blocks, so that resuming a batch does not read all of it.
const SAMPLED_BLOCKS: u64 = 16;

/// What a file holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest {
    pub bytes: u64,
    pub sha256: String,
}

impl Digest {
    pub fn of(path: &Path) -> Result<Self> {
        hash_blocks(path, u64::MAX).with_context(|| path.display().to_string())
    }
}

/// The SHA-256 of blocks spread over a file, and of all of a small one.
pub fn sample_digest(path: &Path) -> Result<String> {
    Ok(hash_blocks(path, SAMPLED_BLOCKS).with_context(|| path.display().to_string())?.sha256)
}

/// The SHA-256 of a text.
pub fn text_digest(text: &str) -> String {
    hexadecimal(&Sha256::digest(text))
}

/// A hash of a path that is the same in every process and version.
pub fn fingerprint(path: &Path) -> u64 {
    let digest = Sha256::digest(path.as_os_str().as_encoded_bytes());
    u64::from_be_bytes(std::array::from_fn(|at| digest[at]))
}

/// Hashes at most `most` of a file's blocks, evenly spread from the first to the last.
fn hash_blocks(path: &Path, most: u64) -> io::Result<Digest> {
    let mut file = File::open(path)?;
    let bytes = file.metadata()?.len();
    let blocks = bytes.div_ceil(BLOCK);
    let count = blocks.min(most);
    let mut hash = Sha256::new();
    let mut buffer = vec![0; BLOCK as usize];
    for index in 0..count {
        let start = file.seek(SeekFrom::Start(index * (blocks - 1) / (count - 1).max(1) * BLOCK))?;
        let block = &mut buffer[..BLOCK.min(bytes - start) as usize];
        file.read_exact(block)?;
        hash.update(block);
    }
    Ok(Digest { bytes, sha256: hexadecimal(&hash.finalize()) })
}

fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
