//! Bringing another tool's tracks into step with the recording. A late track is recognisable
//! whenever the listener switches to it, and may be matched with the wrong reference.

use std::path::Path;

use anyhow::Result;
use ndarray::{Array1, Array2};
use num_complex::Complex32;
use realfft::RealFftPlanner;

use super::stimulus::{Excerpt, fade};
use crate::{
    audio::{Format, Writer},
    command::evaluation::Sound,
};

/// How much of a track is compared, where it sounds most.
const COMPARED_SECONDS: usize = 8;
const LONGEST_DELAY_SECONDS: f32 = 1.0;
/// A delay up to this may be the travel time between two microphones, and is inaudible.
const SHORTEST_DELAY_SECONDS: f32 = 0.002;
/// A peak of the correlation counts from this many times its root mean square.
const CLEAR_PEAK: f32 = 10.0;
/// The floor of the phase transform's divisor, as a share of the cross-spectrum's mean.
const WHITENING_FLOOR: f32 = 1e-3;
/// Samples copied at a time.
const BLOCK: usize = 1 << 16;

/// By how many samples `track` lags `mixture`, if it clearly does; less than 0 if it is early.
pub fn delay(track: &Sound, mixture: &Sound, rate: u32) -> Result<Option<isize>> {
    let microphone = track.microphone.unwrap_or(1);
    let excerpt = Excerpt::of(track, microphone, rate, COMPARED_SECONDS)?;
    let heard = excerpt.cut(track)?;
    // The track is most like the microphone that it was taken from.
    let mut peaks = Vec::new();
    for microphone in mixture.microphones(&mixture.open(rate)?) {
        peaks.extend(correlation_peak(heard.clone(), excerpt.at(microphone).cut(mixture)?, rate)?);
    }
    let best = peaks.into_iter().max_by(|a, b| a.height.total_cmp(&b.height));
    Ok(best.map(|peak| peak.lag).filter(|lag| lag.abs() as f32 > SHORTEST_DELAY_SECONDS * rate as f32))
}

struct Peak {
    lag: isize,
    height: f32,
}

/// GCC-PHAT of two equally long signals.
fn correlation_peak(late: Array1<f32>, early: Array1<f32>, rate: u32) -> Result<Option<Peak>> {
    let reach = ((LONGEST_DELAY_SECONDS * rate as f32) as usize).min(late.len() / 2);
    let size = (late.len() + reach).next_power_of_two().max(2);
    let mut planner = RealFftPlanner::new();
    let forward = planner.plan_fft_forward(size);
    let spectrum = |mut signal: Array1<f32>| -> Result<Vec<Complex32>> {
        // Without a fade, the excerpts' edges would correlate at lag 0.
        fade(&mut signal, rate);
        let mut padded = signal.to_vec();
        padded.resize(size, 0.0);
        let mut spectrum = forward.make_output_vec();
        forward.process(&mut padded, &mut spectrum)?;
        Ok(spectrum)
    };
    let mut cross: Vec<_> =
        spectrum(late)?.iter().zip(spectrum(early)?).map(|(late, early)| late * early.conj()).collect();
    let floor = WHITENING_FLOOR * cross.iter().map(|bin| bin.norm()).sum::<f32>() / cross.len() as f32;
    if !floor.is_normal() {
        return Ok(None);
    }
    cross.iter_mut().for_each(|bin| *bin /= bin.norm() + floor);
    let mut correlation = vec![0.0; size];
    planner.plan_fft_inverse(size).process(&mut cross, &mut correlation)?;

    let usual = (correlation.iter().map(|value| value * value).sum::<f32>() / size as f32).sqrt();
    let at = |lag: isize| Peak { lag, height: correlation[lag.rem_euclid(size as isize) as usize].abs() };
    let peak = (-(reach as isize)..=reach as isize).map(at).max_by(|a, b| a.height.total_cmp(&b.height));
    Ok(peak.filter(|peak| peak.height > CLEAR_PEAK * usual))
}

/// A copy of `track` in `folder`, under its own name and as long, that comes `delay` samples sooner.
pub fn advanced(track: &Sound, delay: isize, rate: u32, folder: &Path) -> Result<Sound> {
    let mut reader = track.open(rate)?;
    let mut copy = track.clone();
    copy.path = folder.join(track.path.file_name().unwrap_or_default());
    let mut writer = Writer::create(&copy.path, reader.channels(), rate, Format::F32, None)?;
    let shift = delay.unsigned_abs().min(reader.length());
    let (before, after) = if delay < 0 { (shift, 0) } else { (0, shift) };
    writer.write(Array2::zeros((reader.channels(), before)).view())?;
    reader.seek(after)?;
    let kept = reader.length() - shift;
    for start in (0..kept).step_by(BLOCK) {
        writer.write(reader.read(BLOCK.min(kept - start))?.view())?;
    }
    writer.write(Array2::zeros((reader.channels(), after)).view())?;
    writer.finish()?;
    Ok(copy)
}
