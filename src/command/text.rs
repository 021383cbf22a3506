//! Names and numbers as text for people and spreadsheets.

use std::{collections::HashSet, fs::File, io::Read, path::Path};

use anyhow::{Result, ensure};

/// The largest text file that is read. It holds some four million turns.
const MAX_MEGABYTES: u64 = 256;
/// File systems take 255 bytes, of which some are needed for what follows a name.
const LONGEST_STEM: usize = 200;

/// A text file that somebody may have edited.
pub fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take((MAX_MEGABYTES << 20) + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_MEGABYTES << 20, "it is larger than the limit of {MAX_MEGABYTES} MB for text");
    // A byte order mark overrides UTF-8, as in what Notepad calls Unicode and what PowerShell's `>` writes.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_malformed && !text.contains('\0'), "this is not UTF-8 text; save it with the encoding UTF-8");
    Ok(text.into_owned())
}

/// A name as the stem of a file that every system can hold, and that is neither hidden nor in another folder.
pub fn file_stem(name: &str) -> String {
    let name = name.replace(|c: char| c.is_control() || r#"/\:*?"<>|"#.contains(c), "_");
    let fitting = name.char_indices().take_while(|&(at, _)| at < LONGEST_STEM);
    let stem: String = fitting.map(|(_, c)| c).collect();
    // Windows takes these for devices, whatever the extension.
    let first = stem.split('.').next().unwrap_or_default().trim_end().to_ascii_uppercase();
    let is_device = matches!(
        first.as_bytes(),
        b"CON" | b"PRN" | b"AUX" | b"NUL" | [b'C', b'O', b'M', b'0'..=b'9'] | [b'L', b'P', b'T', b'0'..=b'9']
    );
    if is_device || first.is_empty() { format!("_{stem}") } else { stem }
}

/// Text with its control characters spelt out, so that a file's name cannot break a line or steer the terminal.
pub fn one_line(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// Text for a CSV cell, with an apostrophe before what a spreadsheet would take for a formula.
pub fn csv_text(text: &str) -> String {
    let is_formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{text}") } else { text.to_owned() }
}

/// `names` with `-2`, `-3` ... after each that an earlier one has, in any letter case, as some file systems see it.
pub fn distinct(names: Vec<String>) -> Vec<String> {
    let given: HashSet<_> = names.iter().map(|name| name.to_lowercase()).collect();
    let mut taken = HashSet::new();
    let free = |name: String| {
        if taken.insert(name.to_lowercase()) {
            return name;
        }
        let is_free = |other: &String| !given.contains(&other.to_lowercase()) && taken.insert(other.to_lowercase());
        (2..usize::MAX).map(|number| format!("{name}-{number}")).find(is_free).unwrap_or_default()
    };
    names.into_iter().map(free).collect()
}

/// "1 source", "2 sources".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// "12.0 s", "3:07" or "1:03:07".
pub fn duration(seconds: f64) -> String {
    match seconds.round() as u64 {
        ..60 => format!("{seconds:.1} s"),
        whole @ ..3600 => format!("{}:{:02}", whole / 60, whole % 60),
        whole => format!("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60),
    }
}
