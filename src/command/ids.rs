//! The id by which RTTM and `segments.json` know a recording, and the other names that a user's files may have for it.

use std::{
    collections::HashMap,
    path::{self, Component, Path, PathBuf},
};

use super::{
    folders::{Found, name_of},
    results::{fingerprint, turns},
};

/// The name of the recording that a folder's mono files make.
pub const GROUP: &str = "combined";

#[derive(Clone, Debug, Default)]
pub struct Id {
    /// The one that is written.
    pub own: String,
    /// Whether it is the only recording of the run.
    pub is_alone: bool,
    /// The most specific first.
    aliases: Vec<String>,
    /// Those that another recording of the batch has too.
    shared_aliases: Vec<String>,
    files: Vec<PathBuf>,
    /// Its path below the folder that a batch searched.
    below: Option<PathBuf>,
}

impl Id {
    /// That of a recording by itself, which is named after its first file.
    pub fn of(files: &[PathBuf]) -> Self {
        let stem = |file: &PathBuf| name_of(file).to_string_lossy().into_owned();
        let Some(first) = files.first() else { return Self::default() };
        let whole = path::absolute(first).unwrap_or_default();
        let mut aliases: Vec<_> = endings(&whole.with_extension("")).collect();
        aliases.extend(first.file_name().map(|name| name.to_string_lossy().into_owned()));
        aliases.extend(whole.parent().filter(|_| files.len() > 1).into_iter().flat_map(endings));
        aliases.extend(files[1..].iter().map(stem));
        Self { own: turns::field(&stem(first)), is_alone: true, aliases, files: files.to_vec(), ..Self::default() }
    }

    /// Those of a batch's recordings. Each follows from the recording's path below the folder that was searched, so
    /// it stays when others come and go.
    pub fn of_batch(recordings: &[Found]) -> Vec<Self> {
        let of = |found: &Found| {
            let alone = Self::of(&found.files);
            let is_group = found.title.is_some() && found.name.ends_with(GROUP);
            let path = if is_group { found.name.with_file_name("") } else { found.name.with_extension("") };
            let own = endings(&path).next().map_or(alone.own.clone(), |whole| turns::field(&whole));
            Self { own, is_alone: recordings.len() == 1, below: Some(found.name.clone()), ..alone }
        };
        let mut ids: Vec<_> = recordings.iter().map(of).collect();
        let mut users = HashMap::<String, Vec<usize>>::new();
        for (index, id) in ids.iter().enumerate() {
            id.names(true).for_each(|name| users.entry(turns::field(name)).or_default().push(index));
        }
        let mut owners = HashMap::<String, usize>::new();
        ids.iter().for_each(|id| *owners.entry(id.own.clone()).or_default() += 1);
        for (index, (id, found)) in ids.iter_mut().zip(recordings).enumerate() {
            let is_shared = |name: &String| users[&turns::field(name)].iter().any(|&user| user != index);
            (id.shared_aliases, id.aliases) = id.aliases.drain(..).partition(is_shared);
            // As for take.wav beside take.flac.
            if owners[&id.own] > 1 {
                id.own += &format!("-{:08x}", fingerprint(&found.name) >> 32);
            }
        }
        ids
    }

    /// What a file of turns may call it, with or without the names that would fit another recording too.
    pub fn names(&self, with_shared: bool) -> impl Iterator<Item = &String> {
        [&self.own].into_iter().chain(&self.aliases).chain(self.shared_aliases.iter().filter(move |_| with_shared))
    }

    /// Where in `folder` its turns may be: as in the tree of the recordings, as in that of the results, or by name.
    pub fn files_in(&self, folder: &Path) -> Vec<PathBuf> {
        let mirrored = self.below.iter().flat_map(|below| [below.with_extension("rttm"), below.join(turns::RTTM)]);
        let named = self.names(false).map(|name| format!("{name}.rttm").into());
        mirrored.chain(named).map(|name| folder.join(name)).collect()
    }

    /// Where beside it its turns may be: with its first file's name, or if it has several files, with their folder's.
    pub fn files_beside(&self) -> Vec<PathBuf> {
        let Some(first) = self.files.first() else { return Vec::new() };
        let folder = path::absolute(first).unwrap_or_default().with_file_name("");
        let name = name_of(&folder).to_string_lossy().into_owned();
        let is_the_folders = self.files.len() > 1 && !self.shared_aliases.contains(&name);
        let name = format!("{name}.rttm");
        let by_folder = [folder.join(&name), folder.with_file_name(&name)].into_iter().filter(|_| is_the_folders);
        [first.with_extension("rttm")].into_iter().chain(by_folder).collect()
    }
}

/// `a-b-c`, `b-c` and `c` for `a/b/c`.
fn endings(path: &Path) -> impl Iterator<Item = String> + use<> {
    let parts = path.components().filter(|part| matches!(part, Component::Normal(_)));
    let parts: Vec<_> = parts.map(|part| part.as_os_str().to_string_lossy().into_owned()).collect();
    (0..parts.len()).map(move |first| parts[first..].join("-"))
}
