//! Names and numbers as text for people and spreadsheets.

use std::collections::HashSet;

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
