//! One of several parts of a batch, which need not know of each other.

use std::{path::Path, str::FromStr};

use crate::command::results::fingerprint;

/// The index of a batch looks for the summary of every part.
const MAX_PARTS: u64 = 100_000;

/// Part `index` of `count`, counting from 1.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    pub index: u64,
    pub count: u64,
}

impl Shard {
    /// A recording's shard follows from its name alone, so that shards agree on it even if files
    /// come or go between their starts.
    pub fn takes(self, name: &Path) -> bool {
        fingerprint(name) % self.count == self.index - 1
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once('/').map(|(index, count)| (index.parse(), count.parse())) {
            Some((_, Ok(count))) if count > MAX_PARTS => Err(format!("the limit is {MAX_PARTS} parts")),
            Some((Ok(index), Ok(count))) if (1..=count).contains(&index) => Ok(Self { index, count }),
            _ => Err("give K/N with K from 1 to N, such as 2/8".into()),
        }
    }
}
