//! Making scenes and judging their separation: `mix`, `eval`, the report and the listening test.

mod metrics;
mod moving;
mod room;

#[cfg(feature = "cli")]
mod commands;
