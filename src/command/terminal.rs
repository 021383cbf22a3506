//! The terminal: messages, output and the progress bar. None of it panics on a closed pipe.

use std::{
    io::{self, ErrorKind, Write},
    time::Duration,
};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// The steps of a progress bar.
const STEPS: u64 = 10_000;

/// Prints a line to standard error.
macro_rules! say {
    ($($format:tt)*) => {{
        // There is nowhere left to tell of a failure.
        let _ = std::io::Write::write_all(&mut std::io::stderr(), (format!($($format)*) + "\n").as_bytes());
    }};
}
pub(crate) use say;

/// Prints text to standard output as it is. A reader that has had enough, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("standard output"),
    }
}

/// A bar with the time left, on standard error if that is a terminal. It goes when it is dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(quiet: bool) -> Self {
        let bar = if quiet { ProgressBar::hidden() } else { ProgressBar::new(STEPS) };
        if !bar.is_hidden() {
            bar.set_style(style("{spinner} reading"));
            bar.enable_steady_tick(Duration::from_millis(200));
        }
        Self(bar.with_finish(ProgressFinish::AndClear))
    }

    /// Shows the share of the work that is done, from 0 to 1.
    pub fn set(&self, share: f32) {
        let step = (f64::from(share) * STEPS as f64) as u64;
        if self.0.is_hidden() || step == 0 {
            return;
        }
        if self.0.position() == 0 {
            self.0.set_style(style("{spinner} {wide_bar} {percent:>3}%  {eta} left"));
        }
        self.0.set_position(step);
    }

    /// Prints a line above the bar.
    pub fn say(&self, line: &str) {
        self.0.suspend(|| say!("{line}"));
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are fixed")
}
