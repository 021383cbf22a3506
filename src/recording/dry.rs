//! Dereverberation by itself: WPE on a whole recording, block by block.

use ndarray::{Array2, ArrayView1, ArrayView2, ArrayViewMut1, Axis, s};

use super::conditioned::Conditioned;
use super::join::Joiner;
use super::plan::plain_plan;
use super::separated::finite;
use super::{Block, InMemory, Recording};
use crate::conditioning::survey::Survey;
use crate::lanes::dispatch;
use crate::lanes::prelude::*;
use crate::separation::framing::Framing;
use crate::separation::wpe;
use crate::{Error, Flaw, Warning};

/// Zeros that last this long are a gate or a mute, where the other channels must not put any sound.
const MUTE_SECONDS: f32 = 0.01;

/// The result of [`dereverberate`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Dry {
    /// (channels, samples): each microphone less its late reverberation, at the recording's rate, timing and level.
    pub tracks: Array2<f32>,
    /// The flaws that were worked around. A channel that was left out comes back as it was.
    pub warnings: Vec<Warning>,
}

/// Takes the late reverberation out of one or more channels, given as (channels, samples) at `rate` hertz, by
/// weighted prediction error. It separates nothing. More microphones take out more of the room.
///
/// ```
/// let recording = unmix::audio::read("samples/noisy-live-room.flac")?;
/// let dry = unmix::dereverberate(recording.samples.view(), recording.rate)?;
/// assert_eq!(dry.tracks.dim(), recording.samples.dim());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn dereverberate(mix: ArrayView2<f32>, rate: u32) -> Result<Dry, Error> {
    Dry::of(&mut InMemory::new(mix, rate), &|_| ())
}

impl Dry {
    /// [`dereverberate`] for any [`Recording`]. `progress` hears the share of the work that is done, from 0 to 1.
    pub fn of(recording: &mut dyn Recording, progress: &(dyn Fn(f32) + Sync)) -> Result<Self, Error> {
        if recording.channels() == 0 {
            return Err(Error::Silent);
        }
        dispatch!(simd => dry_recording(simd, recording, progress))
    }
}

fn dry_recording<S: Simd>(simd: S, recording: &mut dyn Recording, progress: &dyn Fn(f32)) -> Result<Dry, Error> {
    let shape = (recording.channels(), recording.length());
    let mut conditioned = Conditioned::survey(simd, recording, |_| ())?;
    conditioned.survey.check_sound()?;
    let mut joiner = Joiner::new(conditioned.survey.silences.clone());
    let mut tracks = Array2::zeros(shape);
    let mut done = 0;
    let spans = plain_plan(&conditioned.survey, &[]);
    let mut own_clocks = conditioned.own_clocks(&(0..shape.0).collect::<Vec<_>>());
    for (index, span) in spans.iter().enumerate() {
        let samples = conditioned.with_repaired(&spans, index, |survey, samples, silenced| {
            let mut dry = dry_block(simd, survey, samples);
            for (channel, mut row) in dry.outer_iter_mut().enumerate() {
                survey.repairs.restore_gain(channel, span.seen.start, row.view_mut());
                silenced.restore(channel, row);
            }
            dry
        })?;
        joiner.add(Block { tracks: samples.insert_axis(Axis(1)), residual: None }, span);
        while let Some(block) = joiner.next() {
            let Some(block) = own_clocks.retimed(block)? else { continue };
            let part = block.tracks.index_axis_move(Axis(1), 0);
            tracks.slice_mut(s![.., done..done + part.ncols()]).assign(&part);
            done += part.ncols();
        }
        progress(done as f32 / shape.1 as f32);
    }
    let mut warnings = conditioned.survey.warnings;
    warnings.retain(|warning| matters(&warning.flaw));
    Ok(Dry { tracks, warnings })
}

/// Dereverberates the live channels, each brought to unit power so that its gain does not matter.
fn dry_block<S: Simd>(simd: S, survey: &Survey, mut samples: Array2<f32>) -> Array2<f32> {
    let mut levelled = Array2::zeros((survey.live.len(), samples.ncols()));
    for (mut row, &channel) in levelled.outer_iter_mut().zip(&survey.live) {
        let gain = survey.rms[channel].recip();
        row.zip_mut_with(&samples.row(channel), |level, &sample| *level = (f64::from(sample) * gain) as f32);
    }
    let framing = Framing { simd, rate: survey.rate, length: samples.ncols() };
    let dry = &levelled - wpe::late(framing, &levelled, wpe::Effort::THOROUGH);
    for (dry, &channel) in dry.outer_iter().zip(&survey.live) {
        replace_sound(samples.row_mut(channel), dry, survey.rms[channel], survey.samples(MUTE_SECONDS));
    }
    samples
}

/// Puts `gain` times `dry` in place of all but the runs of at least `mute` zeros.
fn replace_sound(mut recorded: ArrayViewMut1<f32>, dry: ArrayView1<f32>, gain: f64, mute: usize) {
    let mut start = 0;
    for run in recorded.as_slice_mut().unwrap_or_default().chunk_by_mut(|&a, &b| (a == 0.0) == (b == 0.0)) {
        if run[0] != 0.0 || run.len() < mute {
            for (sample, &dry) in run.iter_mut().zip(dry.slice(s![start..])) {
                *sample = finite(f64::from(dry) * gain);
            }
        }
        start += run.len();
    }
}

/// Copies and mixes are dereverberated like any channel, and levels, polarities and peaks are left alone.
fn matters(flaw: &Flaw) -> bool {
    use Flaw::{Clipped, CopyOf, Inverted, Missing, MixDown, Offset, Quiet, Silence};
    !matches!(flaw, CopyOf(_) | MixDown | Inverted | Quiet(_) | Offset(_) | Clipped(_) | Missing(_) | Silence(_))
}
