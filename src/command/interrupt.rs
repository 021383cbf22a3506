//! What a running command does about Ctrl-C, SIGTERM and SIGHUP.

use std::{
    process,
    sync::{Mutex, MutexGuard, PoisonError},
};

use super::results;

/// The exit status after Ctrl-C, as shells have it.
pub const INTERRUPTED: u8 = 130;

/// Finishes what a command can finish, and passes the exit status to the function that it is given.
type Ending = Box<dyn Fn(&dyn Fn(u8)) + Send>;

static ENDING: Mutex<Option<Ending>> = Mutex::new(None);

/// Winds up the running command from another thread, as Ctrl-C should: unfinished results are removed, and a
/// listening test shows its results. `exit` gets the status and is to end the process; nothing is stored while it runs.
pub fn interrupt(exit: &dyn Fn(u8)) {
    match &*ending() {
        Some(ending) => ending(exit),
        None => results::abandon_all(|| exit(INTERRUPTED)),
    }
}

/// From now on Ctrl-C, SIGTERM and SIGHUP [`interrupt`] the running command and end the process. Call it once.
pub fn exit_on_signals() {
    // Without a handler a signal still ends the process, and the next run clears up.
    let _ = ctrlc::set_handler(|| interrupt(&|status| process::exit(status.into())));
    #[cfg(unix)]
    let _ = unix::exit_on_termination();
}

/// The `termination` feature of `ctrlc` would undo `nohup`, and does not tell which signal came.
#[cfg(unix)]
mod unix {
    use std::{
        fs,
        io::{self, IsTerminal},
        process, thread,
    };

    use signal_hook::{
        consts::{SIGHUP, SIGTERM},
        iterator::Signals,
    };

    use super::{INTERRUPTED, interrupt};

    pub fn exit_on_termination() -> io::Result<()> {
        let mut signals = Signals::new([SIGTERM].into_iter().chain((!ignores_hangups()).then_some(SIGHUP)))?;
        thread::Builder::new().spawn(move || {
            for signal in signals.forever() {
                interrupt(&|status| process::exit(if status == INTERRUPTED { 128 + signal } else { status.into() }));
            }
        })?;
        Ok(())
    }

    /// Linux lists the ignored signals. Elsewhere the sign of `nohup` is that it takes standard error off the terminal.
    fn ignores_hangups() -> bool {
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let mask = status.lines().find_map(|line| u128::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
        mask.map_or(!io::stderr().is_terminal(), |mask| mask >> (SIGHUP - 1) & 1 == 1)
    }
}

/// Puts another ending in place of the usual one, for as long as it lives.
pub struct OwnEnding(());

impl OwnEnding {
    pub fn new(own: Ending) -> Self {
        *ending() = Some(own);
        Self(())
    }
}

impl Drop for OwnEnding {
    fn drop(&mut self) {
        *ending() = None;
    }
}

fn ending() -> MutexGuard<'static, Option<Ending>> {
    ENDING.lock().unwrap_or_else(PoisonError::into_inner)
}
