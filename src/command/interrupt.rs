//! What a running command does about Ctrl-C. The signal and the process's end are the caller's.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::results;

/// The exit status after Ctrl-C, as shells have it.
const INTERRUPTED: u8 = 130;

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
