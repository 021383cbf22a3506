//! Runs the library's work on threads of its own, while the caller's thread attends to signals and progress.
//!
//! The threads last for one call. A pool that outlived it would be missing its threads in a forked process.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use numpy::ndarray::{Array2, ArrayView2};
use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use rayon::{ThreadBuilder, ThreadPoolBuilder};
use unmix::recording::{InMemory, Recording};

use crate::convert::Whole;

const MAX_THREADS: usize = 1024;
/// How often Python gets to run its signal handlers.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// Carries progress from the work to the calling thread, and an interruption back.
pub struct Caller<'a> {
    shares: Sender<f32>,
    is_interrupted: &'a AtomicBool,
}

impl Caller<'_> {
    /// Tells the share of the work that is done.
    pub fn tell(&self, share: f32) {
        // The receiver outlives the work.
        let _ = self.shares.send(share);
    }

    /// Fails once the caller has an exception to raise, which then takes the place of this error.
    pub fn check(&self) -> io::Result<()> {
        if self.is_interrupted.load(Ordering::Relaxed) { Err(io::Error::other("interrupted")) } else { Ok(()) }
    }

    /// The samples as a recording that can no longer be read once the call is interrupted.
    pub fn recording<'a>(&'a self, samples: ArrayView2<'a, f32>, rate: u32) -> impl Recording + 'a {
        Interruptible { samples: InMemory::new(samples, rate), caller: self }
    }
}

/// Does `work` without the GIL, on `threads` threads or one a core.
pub fn run<T: Send>(
    py: Python,
    threads: Option<Whole<usize>>,
    progress: Option<Bound<PyAny>>,
    work: impl FnOnce(&Caller) -> PyResult<T> + Send,
) -> PyResult<T> {
    let threads = match threads {
        // Rayon takes 0 for one thread a core.
        None => 0,
        Some(Whole(threads @ 1..=MAX_THREADS)) => threads,
        Some(Whole(threads)) => {
            return Err(PyValueError::new_err(format!(
                "{threads} threads are outside the limits of 1 to {MAX_THREADS}"
            )));
        }
    };
    let is_interrupted = AtomicBool::new(false);
    let (shares, receiver) = mpsc::channel();
    let caller = Caller { shares, is_interrupted: &is_interrupted };
    let mut outcome = None;
    let attended = ThreadPoolBuilder::new().num_threads(threads).build_scoped(ThreadBuilder::run, |pool| {
        pool.in_place_scope(|scope| {
            let outcome = &mut outcome;
            scope.spawn(move |_| *outcome = Some(work(&caller)));
            attend(py, receiver, progress, &is_interrupted)
        })
    });
    attended.map_err(|error| PyOSError::new_err(error.to_string()))??;
    outcome.expect("the scope waits for the work")
}

/// Runs the signal handlers and `progress` until the work has dropped its [`Caller`]. The work borrows the arrays, so an
/// exception is raised only then.
fn attend(
    py: Python,
    mut shares: Receiver<f32>,
    progress: Option<Bound<PyAny>>,
    is_interrupted: &AtomicBool,
) -> PyResult<()> {
    let mut raised = Ok(());
    loop {
        // The closure must be `Send`, and a shared reference to a receiver is not.
        let shares = &mut shares;
        let share = match py.detach(move || shares.recv_timeout(SIGNAL_INTERVAL)) {
            Ok(share) => Some(share),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => return raised,
        };
        raised = raised.and_then(|()| py.check_signals()).and_then(|()| match progress.as_ref().zip(share) {
            Some((progress, share)) => progress.call1((share,)).map(drop),
            None => Ok(()),
        });
        is_interrupted.store(raised.is_err(), Ordering::Relaxed);
    }
}

struct Interruptible<'a> {
    samples: InMemory<'a>,
    caller: &'a Caller<'a>,
}

impl Recording for Interruptible<'_> {
    fn rate(&self) -> u32 {
        self.samples.rate()
    }

    fn channels(&self) -> usize {
        self.samples.channels()
    }

    fn length(&self) -> usize {
        self.samples.length()
    }

    fn rewind(&mut self) -> io::Result<()> {
        self.samples.rewind()
    }

    fn read(&mut self, length: usize) -> io::Result<Array2<f32>> {
        self.caller.check()?;
        self.samples.read(length)
    }
}
