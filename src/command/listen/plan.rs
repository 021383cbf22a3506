//! What a test asks of every listener, as `test.json` keeps it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

const FILE: &str = "test.json";

pub const HIDDEN_REFERENCE: &str = "hidden reference";
pub const MIXTURE: &str = "mixture";
/// The low-passed anchors of ITU-R BS.1534, the mid one first, with their cut-offs in hertz.
pub const ANCHORS: [(&str, u32); 2] = [("anchor 7 kHz", 7000), ("anchor 3.5 kHz", 3500)];

/// Whether a condition is one that the test adds, rather than a system under test.
pub fn is_control(condition: &str) -> bool {
    [HIDDEN_REFERENCE, MIXTURE].contains(&condition) || ANCHORS.iter().any(|(name, _)| *name == condition)
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub trials: Vec<Trial>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Rate each item against an open reference.
    Mushra,
    /// Choose between two items.
    Preference,
}

/// One source of one recording.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub kind: Kind,
    pub recording: String,
    pub source: String,
    /// The stimulus that is labelled: the reference, or in a preference trial the recording.
    pub open: String,
    pub items: Vec<Item>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub condition: String,
    /// A file's name in the folder of stimuli.
    pub stimulus: String,
}

impl Plan {
    pub fn path(folder: &Path) -> PathBuf {
        folder.join(FILE)
    }

    pub fn read(folder: &Path) -> Result<Self> {
        super::read_json(&Self::path(folder))
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        super::write_json(&Self::path(folder), self)
    }
}
