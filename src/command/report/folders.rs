//! Keeping the user's folders out of pages, which may be passed on.

use std::{
    cmp::Reverse,
    path::{self, MAIN_SEPARATOR_STR, Path, PathBuf},
};

use crate::command::results::Manifest;

/// The folders of a result's inputs.
pub fn of_inputs(manifest: &Manifest) -> impl Iterator<Item = PathBuf> {
    manifest.inputs.iter().filter_map(|input| Some(Path::new(&input.path).parent()?.to_owned()))
}

/// `message` without these folders before the names in it. A path may have been typed from anywhere
/// above, so every suffix of a folder's path is removed too.
pub fn strip(message: &str, folders: &[PathBuf]) -> String {
    let mut ways = Vec::new();
    for folder in folders {
        let folder = path::absolute(Path::new(".").join(folder)).unwrap_or_default();
        let parts: Vec<_> = folder.components().collect();
        for start in 0..parts.len() {
            // An empty last part gives a separator at the end.
            let way =
                parts[start..].iter().collect::<PathBuf>().join("").to_string_lossy().replace(MAIN_SEPARATOR_STR, "/");
            ways.extend([format!("./{way}"), way]);
        }
    }
    ways.retain(|way| way != "/");
    ways.sort_by_key(|way| Reverse(way.len()));
    let plain = message.replace(MAIN_SEPARATOR_STR, "/").replace("/./", "/").replace("//", "/");
    ways.iter().fold(plain, |message, way| message.replace(way, ""))
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_folder_goes_however_it_was_typed() {
        let folders = ["/home/a b/takes".into(), "/home/a b/takes/../more".into()];
        for typed in ["/home/a b/takes/", "a b/takes/", "./takes/", "/home//a b/./takes/", "../more/", ""] {
            assert_eq!(
                strip(&format!("{typed}1.wav: 1/2 of {typed}2.wav"), &folders),
                "1.wav: 1/2 of 2.wav",
                "{typed}"
            );
        }
    }
}
