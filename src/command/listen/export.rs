//! A test's results as a chart, as CSV and as text.

use std::{collections::BTreeMap, path::Path};

use anyhow::Result;
use minijinja::{Value, context};

use super::{
    FORMAT_VERSION,
    listener::Listener,
    plan::Kind,
    results::{Estimate, MOST_MISSES_PERCENT, REFERENCE_FLOOR, Table, is_reliable, misses, tables},
};
use crate::command::{
    present::{self, columns},
    results::write_atomically,
    text::{counted, csv_text, one_line},
};

pub const RESULT_FILES: [&str; 3] = ["results.html", "results.csv", "ratings.csv"];
/// Without it, spreadsheets read names with accents in the system's own encoding.
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Writes [`RESULT_FILES`] into `folder`, and returns the results as text for a terminal.
pub fn export(folder: &Path, listeners: &BTreeMap<String, Listener>) -> Result<String> {
    let mut listeners: Vec<_> = listeners.values().filter(|listener| listener.counted_answers().count() > 0).collect();
    listeners.sort_by_key(|listener| &listener.name);
    let (tables, remarks) = (tables(&listeners), remarks(&listeners));
    let reliable = listeners.iter().filter(|listener| is_reliable(listener)).count();
    let headline = match listeners.len() {
        0 => "Nobody has rated a trial yet.".to_owned(),
        all => format!("The results count {reliable} of {}.", counted(all, "listener")),
    };

    let contents = [page(&headline, &remarks, &tables, &listeners)?, results_csv(&tables)?, ratings_csv(&listeners)?];
    for (name, content) in RESULT_FILES.iter().zip(contents) {
        write_atomically(&folder.join(name), &content)?;
    }
    let lines = [headline].into_iter().chain(remarks).map(|line| one_line(&line) + "\n");
    Ok(lines.chain(tables.iter().map(table_text)).collect())
}

/// Who is left out and why, and who has not finished.
fn remarks(listeners: &[&Listener]) -> Vec<String> {
    let remark = |listener: &&Listener| {
        let (name, (missed, trials)) = (&listener.name, misses(listener));
        if !is_reliable(listener) {
            return Some(format!(
                "{name} is left out for rating the hidden reference under {REFERENCE_FLOOR} in {missed} of {}, \
                 which is more than {MOST_MISSES_PERCENT}%.",
                counted(trials, "trial")
            ));
        }
        let done = counted(listener.counted_answers().count(), "trial");
        listener.next_step().map(|_| format!("{name} has not finished, and is counted with {done}."))
    };
    listeners.iter().filter_map(remark).collect()
}

fn interval_text(estimate: &Estimate) -> String {
    estimate.interval.map_or("-".into(), |(low, high)| format!("{low:.1} to {high:.1}"))
}

fn table_text(table: &Table) -> String {
    let line = |row: &Estimate| {
        vec![one_line(&row.label), format!("{:.1}", row.mean), interval_text(row), row.answers.to_string()]
    };
    let headings = ["condition", "mean", "95% interval", "n"].map(String::from).to_vec();
    let lines: Vec<_> = [headings].into_iter().chain(table.rows.iter().map(line)).collect();
    format!("\n{}\n{}", table.title, columns(&lines, 1))
}

fn page(headline: &str, remarks: &[String], tables: &[Table], listeners: &[&Listener]) -> Result<Vec<u8>> {
    let row = |row: &Estimate| {
        let (low, high) = row.interval.unwrap_or((row.mean, row.mean));
        context! {
            label => row.label.as_str(),
            control => row.is_control,
            answers => row.answers,
            mean => format!("{:.1}", row.mean),
            interval => interval_text(row),
            low,
            high,
        }
    };
    let chart = |table: &Table| {
        let is_rating = table.key != "preference";
        context! { title => table.title, is_rating, rows => table.rows.iter().map(row).collect::<Vec<_>>() }
    };
    let mut comments: Vec<Value> = Vec::new();
    for listener in listeners {
        comments.extend(listener.counted_answers().filter(|answer| !answer.comment.trim().is_empty()).map(|answer| {
            let trial = format!("{}, {}", answer.recording, answer.source);
            context! { name => listener.name.as_str(), trial, text => answer.comment.as_str() }
        }));
    }
    let values = context! { headline, remarks => remarks.to_vec(), charts => tables.iter().map(chart).collect::<Vec<_>>(), comments };
    Ok(present::page(include_str!("assets/results.html"), include_str!("assets/results.css"), values)?.into())
}

/// Every cell that holds text is quoted, so that a spreadsheet that splits at `;` keeps it whole too.
fn csv<const N: usize>(headings: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Result<Vec<u8>> {
    let mut file =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::from(BYTE_ORDER_MARK));
    file.write_record(["format_version"].into_iter().chain(headings))?;
    for row in rows {
        file.write_record([FORMAT_VERSION.to_string()].into_iter().chain(row))?;
    }
    Ok(file.into_inner()?)
}

fn results_csv(tables: &[Table]) -> Result<Vec<u8>> {
    let line = |table: &Table, row: &Estimate| {
        let (low, high) = row.interval.unzip();
        let [mean, low, high] =
            [Some(row.mean), low, high].map(|value| value.map_or(String::new(), |value| format!("{value:.2}")));
        [table.key.into(), csv_text(&row.label), row.answers.to_string(), mean, low, high]
    };
    let lines = tables.iter().flat_map(|table| table.rows.iter().map(move |row| line(table, row)));
    csv(["table", "condition", "n", "mean", "low", "high"], lines)
}

fn ratings_csv(listeners: &[&Listener]) -> Result<Vec<u8>> {
    let mut lines = Vec::new();
    for listener in listeners {
        let is_counted = if is_reliable(listener) { "yes" } else { "no" };
        for (number, answer) in (1_usize..).zip(listener.counted_answers()) {
            let kind = if answer.kind == Kind::Mushra { "mushra" } else { "preference" };
            lines.extend(answer.ratings.iter().map(|(condition, rating)| {
                let (number, rating) = (number.to_string(), rating.to_string());
                [
                    &listener.name,
                    is_counted,
                    &number,
                    kind,
                    &answer.recording,
                    &answer.source,
                    condition,
                    &rating,
                    &answer.comment,
                ]
                .map(csv_text)
            }));
        }
    }
    let headings = ["listener", "counted", "trial", "test", "recording", "source", "condition", "rating", "comment"];
    csv(headings, lines.into_iter())
}
