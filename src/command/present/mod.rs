//! What the report, the listening test and the scores share in showing things: pages and tables.

pub mod acoustics;
pub mod tracks;

use anyhow::Result;
use minijinja::{Environment, UndefinedBehavior, Value};

/// Colours, type and controls, for light and dark.
const THEME: &str = include_str!("theme.css");
/// The JavaScript module that the pages' scripts share.
pub const DOM: &str = include_str!("dom.js");

/// Fills a page's template, which extends `layout.html`. Every value is escaped as HTML. The page
/// carries its own `style`, so that it opens from disk.
pub fn page(template: &str, style: &str, values: Value) -> Result<String> {
    let mut pages = Environment::new();
    pages.set_undefined_behavior(UndefinedBehavior::Strict);
    pages.add_template("layout.html", include_str!("layout.html"))?;
    pages.add_global("style", Value::from_safe_string([THEME, style].concat()));
    pages.add_global("version", env!("CARGO_PKG_VERSION"));
    Ok(pages.render_named_str("page.html", template, values)?)
}

/// Rounded, and with a true minus sign.
pub fn whole_number(value: f32) -> String {
    (value.round() as i32).to_string().replace('-', "−")
}

/// Lines of cells as a table for the terminal: the first `labels` columns flush left, the rest right.
pub fn columns(lines: &[Vec<String>], labels: usize) -> String {
    let width = |column: usize| lines.iter().filter_map(|line| Some(line.get(column)?.chars().count())).max();
    let widths: Vec<usize> = (0..).map_while(width).collect();
    let pad = |(column, cell): (usize, &String)| match widths[column] {
        width if column < labels => format!("{cell:<width$}"),
        width => format!("{cell:>width$}"),
    };
    let join = |line: &Vec<String>| line.iter().enumerate().map(pad).collect::<Vec<_>>().join("  ");
    lines.iter().map(|line| format!("{}\n", join(line).trim_end())).collect()
}
