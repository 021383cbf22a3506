//! A test's results as a chart, as CSV and as text.

use std::{collections::BTreeMap, path::Path};

use anyhow::Result;
use minijinja::{Value, context};

use super::{
    FORMAT_VERSION,
    listener::Listener,
    plan::{Kind, Plan},
    results::{Estimate, Table, tables},
    screening::Screening,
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
pub fn export(folder: &Path, plan: &Plan, listeners: &BTreeMap<String, Listener>) -> Result<String> {
    let mut listeners: Vec<_> = listeners.values().filter(|listener| listener.counted_answers().count() > 0).collect();
    listeners.sort_by_key(|listener| &listener.name);
    let screening = Screening::new(&listeners);
    let reliable: Vec<_> = listeners.iter().copied().filter(|listener| screening.counts(listener)).collect();
    let tables = tables(reliable.iter().copied());
    let remarks: Vec<_> = listeners.iter().filter_map(|listener| remark(listener, &screening)).collect();
    let headline = match listeners.len() {
        0 => "Nobody has rated a trial yet.".to_owned(),
        all => format!("The results count {} of {}.", reliable.len(), counted(all, "listener")),
    };

    let contents = [
        page(&headline, &remarks, &tables, comments(plan, &listeners))?,
        results_csv(&tables)?,
        ratings_csv(plan, &listeners, &screening)?,
    ];
    for (name, content) in RESULT_FILES.iter().zip(contents) {
        write_atomically(&folder.join(name), &content)?;
    }
    let lines = [headline].into_iter().chain(remarks).map(|line| one_line(&line) + "\n");
    Ok(lines.chain(tables.iter().map(table_text)).collect())
}

/// Why a listener is left out, or that they have not finished.
fn remark(listener: &Listener, screening: &Screening) -> Option<String> {
    let name = &listener.name;
    if let Some(fault) = screening.fault(listener) {
        return Some(format!("{name} is left out for {fault}."));
    }
    let done = counted(listener.counted_answers().count(), "trial");
    listener.next_step().map(|_| format!("{name} has not finished, and is counted with {done}."))
}

/// Each comment, with what its listener's items were.
fn comments(plan: &Plan, listeners: &[&Listener]) -> Vec<Value> {
    let mut comments = Vec::new();
    for listener in listeners {
        for (step, answer) in listener.counted_answers().filter(|(_, answer)| !answer.comment.trim().is_empty()) {
            let legend = step.legend(plan).into_iter().map(|(label, condition)| context! { label, condition });
            comments.push(context! {
                name => listener.name.as_str(),
                trial => format!("{}, {}", answer.recording, answer.source),
                text => answer.comment.as_str(),
                legend => legend.collect::<Vec<_>>(),
            });
        }
    }
    comments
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
    let caution = table.caution.map_or(String::new(), |caution| format!("warning: {caution}\n"));
    format!("\n{}\n{caution}{}", table.title, columns(&lines, 1))
}

fn page(headline: &str, remarks: &[String], tables: &[Table], comments: Vec<Value>) -> Result<Vec<u8>> {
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
        context! { title => table.title, caution => table.caution, is_rating, rows => table.rows.iter().map(row).collect::<Vec<_>>() }
    };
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

fn ratings_csv(plan: &Plan, listeners: &[&Listener], screening: &Screening) -> Result<Vec<u8>> {
    let mut lines = Vec::new();
    for listener in listeners {
        let is_counted = if screening.counts(listener) { "yes" } else { "no" };
        for (number, (step, answer)) in (1_usize..).zip(listener.counted_answers()) {
            let legend = step.legend(plan);
            let kind = if answer.kind == Kind::Mushra { "mushra" } else { "preference" };
            lines.extend(answer.ratings.iter().map(|(condition, rating)| {
                let position = legend.iter().find(|(_, shown)| shown == condition).map_or("", |(label, _)| label);
                [
                    &listener.name,
                    is_counted,
                    &number.to_string(),
                    kind,
                    &answer.recording,
                    &answer.source,
                    condition,
                    &rating.to_string(),
                    &answer.comment,
                    position,
                ]
                .map(csv_text)
            }));
        }
    }
    let headings =
        ["listener", "counted", "trial", "test", "recording", "source", "condition", "rating", "comment", "position"];
    csv(headings, lines.into_iter())
}
