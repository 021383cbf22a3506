//! The listening test: MUSHRA where a recording has references, and A/B where it has none.
//!
//! `conditions` finds or makes each system's tracks of the `recordings`, `trials` cuts them into `stimulus` files
//! and a `plan`, `server` takes each `listener` through it, and `results` sums up. A test lives in one folder:
//!
//! ```text
//! test.json        the plan
//! audio/           the stimuli, named by their content
//! listeners/       a file a listener: their order and their answers
//! separated/       unmix's own tracks
//! results.html, results.csv, ratings.csv
//! ```

mod align;
mod conditions;
mod export;
mod guard;
mod http;
mod listener;
mod plan;
mod recordings;
mod results;
mod screening;
mod server;
mod stimulus;
mod store;
mod trials;

pub use conditions::{Conditions, Tool};
pub use export::{RESULT_FILES, export};
pub use plan::Plan;
pub use recordings::gather;
pub use server::Server;
pub use store::{Store, read_test};
pub use trials::Design;

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use serde::{Serialize, de::DeserializeOwned};

use crate::command::results::write_atomically;

/// Of every file that a test stores.
const FORMAT_VERSION: u32 = 1;

fn write_json(path: &Path, content: &impl Serialize) -> Result<()> {
    let mut json = serde_json::to_value(content)?;
    json["format_version"] = FORMAT_VERSION.into();
    write_atomically(path, format!("{json:#}\n").as_bytes())
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let read = || {
        let json: serde_json::Value = serde_json::from_slice(&fs::read(path)?)?;
        let found = &json["format_version"];
        ensure!(found == FORMAT_VERSION, "its format version is {found}, and this program reads {FORMAT_VERSION}");
        Ok(T::deserialize(json)?)
    };
    read().with_context(|| path.display().to_string())
}
