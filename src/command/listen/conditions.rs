//! The systems under test, and their tracks for a recording.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    str::FromStr,
};

use crate::Method;
use anyhow::{Result, ensure};

use super::{plan::is_control, recordings::Subject};
use crate::command::{
    arguments::{Choice, WrongCall},
    batch::Batch,
    evaluation::Sound,
    results::Manifest,
    settings::Settings,
};

/// With the hidden reference and the three anchors, that makes the 12 items that BS.1534 allows.
const MAX_SYSTEMS: usize = 8;

/// Another tool's results: a folder of tracks for each recording.
#[derive(Clone)]
pub struct Tool {
    pub name: String,
    pub folder: PathBuf,
}

impl FromStr for Tool {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let own_name = || Path::new(text).file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let (name, folder) = text.split_once('=').unwrap_or_else(|| (own_name(), text));
        if name.is_empty() {
            return Err("give the condition a name, as NAME=DIR".into());
        }
        Ok(Self { name: name.into(), folder: folder.into() })
    }
}

/// One system's tracks of one recording.
pub struct System {
    pub name: String,
    pub tracks: Vec<Sound>,
    /// Whether they are the recording's own microphones, less their bleed.
    pub is_cleaned: bool,
}

pub struct Conditions<'a> {
    pub methods: &'a [Method],
    pub tools: &'a [Tool],
}

impl Conditions<'_> {
    /// Refuses names that would be confused in the results, and folders that are missing.
    pub fn check(&self) -> Result<()> {
        let count = self.methods.len() + self.tools.len();
        ensure!(
            count <= MAX_SYSTEMS,
            WrongCall(format!("{count} conditions are more than the limit of {MAX_SYSTEMS}"))
        );
        let mut names = HashSet::new();
        let methods = self.methods.iter().map(|method| method.spelled());
        for name in methods.chain(self.tools.iter().map(|tool| tool.name.as_str())) {
            let is_free = !is_control(name) && names.insert(name);
            ensure!(is_free, WrongCall(format!("two conditions are called {name:?}; name one with NAME=DIR")));
        }
        for Tool { folder, .. } in self.tools {
            ensure!(folder.is_dir(), "{}: there is no such folder", folder.display());
        }
        Ok(())
    }

    /// Whether a file is one of the other tools' tracks, and so no recording.
    pub fn holds(&self, file: &Path) -> bool {
        let Ok(file) = file.canonicalize() else { return false };
        self.tools.iter().flat_map(|tool| tool.folder.canonicalize()).any(|folder| file.starts_with(folder))
    }

    /// The methods' tracks, separated into `out` unless they are there already. Without a count of
    /// `sources`, the first method to run finds it for the others.
    pub fn separated(
        &self,
        Subject { found, microphones, .. }: &Subject,
        mut sources: Option<usize>,
        out: &Path,
        note: &dyn Fn(String),
    ) -> Result<Vec<System>> {
        let mut methods = self.methods.to_vec();
        methods.sort_by_key(|&method| method != Method::Full);
        let mut systems = Vec::new();
        for method in methods {
            let name = method.spelled().to_owned();
            // With every microphone at hand, all systems can be heard at the same one.
            let settings =
                Settings { sources, method, images: true, microphones: microphones.clone(), ..Settings::default() };
            let out = out.join(&name);
            let batch = Batch { settings: &settings, annotations: None, out: &out, force: false };
            match batch.result_of(found) {
                Ok(manifest) => {
                    sources = Some(manifest.sources);
                    systems.push(System { name, tracks: Sound::tracks_in(&out.join(&found.name))?, is_cleaned: false });
                }
                Err(error) => match error.downcast_ref::<crate::Error>() {
                    None | Some(crate::Error::Read(_)) => return Err(error),
                    Some(refusal) => note(format!("{name} is left out: {refusal}")),
                },
            }
        }
        Ok(systems)
    }

    /// The other tools' tracks. Those of an only recording may lie in a tool's folder itself.
    pub fn of_other_tools(
        &self,
        Subject { found, results, .. }: &Subject,
        is_only: bool,
        note: &dyn Fn(String),
    ) -> Result<Vec<System>> {
        let mut systems = Vec::new();
        for Tool { name, folder } in self.tools {
            let known = results.iter().find(|result| result.starts_with(folder)).cloned();
            let own = known.or_else(|| Sound::folder_for(folder, &found.name)).or(is_only.then(|| folder.clone()));
            let manifest = own.as_deref().and_then(|own| Manifest::read(own).ok());
            let is_cleaned = manifest.is_some_and(|manifest| manifest.settings.debleed.is_some());
            match own.map(|own| Sound::tracks_in(&own)).transpose()?.filter(|tracks| !tracks.is_empty()) {
                Some(tracks) => systems.push(System { name: name.clone(), tracks, is_cleaned }),
                None => note(format!("{name} is left out: {} has no tracks", folder.join(&found.name).display())),
            }
        }
        Ok(systems)
    }
}
