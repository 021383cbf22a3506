//! Standard input, read on a thread of its own. A pipe holds only a fraction of a second, and a recorder that finds it
//! full during a slow step would drop sound.

use std::{
    io::{self, Stdin},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc::{self, Receiver, Sender},
    },
    thread,
    time::Duration,
};

use ndarray::Array2;

use crate::{
    audio::{Cause, pcm::RUN_BYTES, piped::Piped},
    command::interrupt::{INTERRUPTED, OwnEnding},
};

/// The queue holds at most 10 s of sound, and 13 MB of input.
const BLOCKS_A_SECOND: usize = 20;
const QUEUED_BLOCKS: usize = 200;
/// How long Ctrl-C waits for the sound that has been read to be written, which a stalled reader can prevent.
const GRACE: Duration = Duration::from_secs(10);

/// How the input ended: with so many bytes of a last frame that is not whole, or with a failure.
pub type Ending = Result<usize, Cause>;

/// While it lives, Ctrl-C ends the input, and the process ends once this has been dropped.
pub struct Input {
    blocks: Receiver<Result<Array2<f32>, Ending>>,
    /// Dropped first, because `_ending` cannot be dropped while it waits for this.
    _running: Sender<()>,
    _ending: OwnEnding,
}

impl Input {
    pub fn start(mut piped: Piped<Stdin>) -> io::Result<Self> {
        let (queue, blocks) = mpsc::sync_channel(QUEUED_BLOCKS);
        let (running, finished) = mpsc::channel();
        let is_stopped = Arc::new(AtomicBool::new(false));
        let (wake, stop) = (queue.clone(), Arc::clone(&is_stopped));
        let ending = OwnEnding::new(Box::new(move |exit| {
            stop.store(true, Ordering::SeqCst);
            // The reader may be waiting for input. If the queue is full, it is not, and will see the flag.
            let _ = wake.try_send(Err(Ok(0)));
            let _ = finished.recv_timeout(GRACE);
            exit(INTERRUPTED);
        }));
        let most = (piped.layout().rate as usize / BLOCKS_A_SECOND).min(RUN_BYTES / piped.layout().frame_bytes);
        thread::Builder::new().spawn(move || {
            loop {
                let next = match piped.read(most) {
                    Ok(Some(block)) => Ok(block),
                    Ok(None) => Err(Ok(piped.stray_bytes())),
                    Err(cause) => Err(Err(cause)),
                };
                let is_last = next.is_err();
                if queue.send(next).is_err() || is_last {
                    return;
                }
                if is_stopped.load(Ordering::SeqCst) {
                    let _ = queue.send(Err(Ok(0)));
                    return;
                }
            }
        })?;
        Ok(Self { blocks, _running: running, _ending: ending })
    }

    /// Waits for the next (channels, samples).
    pub fn next(&self) -> Result<Array2<f32>, Ending> {
        self.blocks.recv().unwrap_or(Err(Ok(0)))
    }
}
