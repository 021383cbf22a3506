//! Matches tracks with references and scores them, reading each file once, a block at a time.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    audio::{Reader, finite_or_zero},
    metrics::{self, Scorer, Scores},
    recording::Recording,
};
use anyhow::{Context, Result, anyhow, ensure};
use ndarray::{Array2, Axis, concatenate, s};
use rayon::prelude::*;

use super::{Mixture, Sound, delay::delay};

/// Samples read at a time.
const BLOCK: usize = 1 << 16;
/// More files than this are not the tracks of one recording.
const MAX_TRACKS: usize = 64;

pub struct Comparison {
    /// One for each reference.
    pub matches: Vec<Option<Match>>,
    /// What a reader of the scores should know.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy)]
pub struct Match {
    /// An index into the tracks.
    pub track: usize,
    /// Where the two were compared, counting from 1.
    pub microphone: usize,
    pub scores: Scores,
    /// The seconds by which the track was late, or with a minus early, if it was moved into step.
    pub delay: Option<f64>,
    /// What that microphone scores as it is.
    pub unprocessed: Option<Scores>,
}

/// Scores `tracks` against `references`. A pair is compared at the reference's microphone, or else
/// at the track's, or else at `default_microphone`.
pub fn compare(
    references: &[Sound],
    tracks: &[Sound],
    mut mixture: Option<Mixture>,
    default_microphone: usize,
) -> Result<Comparison> {
    let count = tracks.len();
    ensure!((1..=MAX_TRACKS).contains(&count), "there are {count} tracks, and the limits are 1 to {MAX_TRACKS}");
    let first = references.first().context("there are no references")?;
    let rate = match &mixture {
        Some(mixture) => mixture.recording.rate(),
        None => Reader::open(&first.path)?.rate(),
    };
    let mut reference_files = Group::open(references, rate)?;
    let mut track_files = Group::open(tracks, rate)?;
    let length = reference_files.readers.iter().map(Reader::length).max().unwrap_or(0);
    let mut notes: Vec<_> = reference_files.misfits(length).chain(track_files.misfits(length)).collect();
    if let Some(short) = mixture.as_ref().map(|mixture| mixture.recording.length()).filter(|&own| own < length) {
        notes.push(format!("the mixture has {short} samples, and was padded with silence to {length}"));
    }
    if references.len() == 1 {
        notes.push("with one reference, no other source is known, so SIR says nothing".to_owned());
    }

    let microphone_of =
        |r: usize, t: usize| references[r].microphone.or(tracks[t].microphone).unwrap_or(default_microphone);
    let microphones = Array2::from_shape_fn((references.len(), count), |(r, t)| microphone_of(r, t));
    let has_mixture = mixture.is_some();
    let distinct = microphones.iter().copied().collect();
    let pairs = |tables: &BTreeMap<usize, Array2<Scores>>| {
        Array2::from_shape_fn(microphones.dim(), |(r, t)| tables[&microphones[[r, t]]][[r, t]])
    };
    let mut tables = score_at(&distinct, &mut reference_files, &mut track_files, mixture.as_mut(), length)?;
    let mut delays = vec![None; count];
    for (t, scores) in pairs(&tables).columns().into_iter().enumerate() {
        if !scores[0].is_silent() && scores.iter().all(|scores| scores.si_sdr < 0.0) {
            delays[t] = delay_of(&tracks[t..=t], &mut reference_files, &microphones.column(t).to_vec(), rate, length)?;
        }
    }
    if delays.iter().any(Option::is_some) {
        reference_files.rewind(&[])?;
        track_files.rewind(&delays)?;
        mixture.as_mut().map(|mixture| mixture.recording.rewind()).transpose()?;
        tables = score_at(&distinct, &mut reference_files, &mut track_files, mixture.as_mut(), length)?;
    }
    let table = pairs(&tables);

    let matching = metrics::best_matching(table.view());
    for (t, track) in tracks.iter().enumerate().filter(|&(t, _)| !matching.contains(&Some(t))) {
        let why = if table[[0, t]].is_silent() { "is silent" } else { "matches no reference" };
        notes.push(format!("{} {why}, and was left out", track.name()));
    }
    let mut matches = Vec::new();
    for (r, track) in matching.into_iter().enumerate() {
        let Some(t) = track else {
            notes.push(format!("no track is left for {}", references[r].name()));
            matches.push(None);
            continue;
        };
        let microphone = microphones[[r, t]];
        let is_mono = tracks[t].own_channel.is_some() || track_files.readers[t].channels() == 1;
        let elsewhere = tracks[t].microphone.filter(|&own| own != microphone && is_mono);
        if let Some(own) = elsewhere {
            notes.push(format!(
                "{} is at microphone {own} and its reference at {microphone}, which lowers its scores; separate with --images",
                tracks[t].name()
            ));
        }
        let delay = delays[t].map(|samples| samples as f64 / f64::from(rate));
        if let Some((samples, seconds)) = delays[t].zip(delay) {
            let (name, way) = (tracks[t].name(), if samples > 0 { "late" } else { "early" });
            let by = format!("{:.1} ms ({} samples)", 1000.0 * seconds.abs(), samples.abs());
            notes.push(format!("{name} is {by} {way}, and was moved into step before it was scored"));
        }
        let unprocessed = has_mixture.then(|| tables[&microphone][[r, count]]);
        matches.push(Some(Match { track: t, microphone, scores: table[[r, t]], delay, unprocessed }));
    }
    Ok(Comparison { matches, notes })
}

/// The samples by which the one `track` is late. It is compared with each reference at one of the `microphones`.
fn delay_of(
    track: &[Sound],
    references: &mut Group,
    microphones: &[usize],
    rate: u32,
    length: usize,
) -> Result<Option<isize>> {
    let mut own = Group::open(track, rate)?;
    references.rewind(&[])?;
    let of_track = |size| Ok(own.read_at(microphones, size)?.row(0).to_owned());
    delay(of_track, |size| references.read_at(microphones, size), rate, length)
}

/// For each microphone, the (references, tracks) table there, with the mixture as a last track.
fn score_at(
    microphones: &BTreeSet<usize>,
    references: &mut Group,
    tracks: &mut Group,
    mut mixture: Option<&mut Mixture>,
    length: usize,
) -> Result<BTreeMap<usize, Array2<Scores>>> {
    let mut scorers = Vec::new();
    for &microphone in microphones {
        let row = mixture.as_ref().map(|mixture| mixture.row(microphone)).transpose()?;
        scorers.push((microphone, row, Scorer::new(references.sounds.len(), tracks.sounds.len() + 1)?));
    }
    for start in (0..length).step_by(BLOCK) {
        let size = BLOCK.min(length - start);
        let (reference_blocks, track_blocks) = rayon::join(|| references.read(size), || tracks.read(size));
        let reference_blocks = reference_blocks?;
        let track_blocks = track_blocks?;
        let heard = mixture.as_mut().map(|mixture| mixture.recording.read(size)).transpose()?;
        scorers.par_iter_mut().try_for_each(|(microphone, row, scorer)| {
            let mut unprocessed = ndarray::Array1::zeros(size);
            if let Some((heard, row)) = heard.as_ref().zip(*row) {
                // Separation takes a stray NaN in a recording for silence, and so must its baseline.
                let finite = heard.row(row).mapv(finite_or_zero);
                unprocessed.slice_mut(s![..finite.len()]).assign(&finite);
            }
            let mut estimates = tracks.at(|_| *microphone, &track_blocks, size)?;
            estimates.push_row(unprocessed.view())?;
            anyhow::Ok(scorer.push(references.at(|_| *microphone, &reference_blocks, size)?.view(), estimates.view())?)
        })?;
    }
    let finish = |(microphone, _, scorer): (usize, _, Scorer)| match scorer.finish() {
        Err(metrics::Error::SilentReference(r)) => {
            Err(anyhow!("{}: is silent, so it cannot be a reference", references.sounds[r].path.display()))
        }
        table => Ok((microphone, table?)),
    };
    scorers.into_par_iter().map(finish).collect()
}

/// The references, or the tracks, open for reading in step.
struct Group<'a> {
    sounds: &'a [Sound],
    readers: Vec<Reader>,
    /// For each, the silence that is still to come before its first sample.
    waits: Vec<usize>,
}

impl<'a> Group<'a> {
    fn open(sounds: &'a [Sound], rate: u32) -> Result<Self> {
        let readers = sounds.iter().map(|sound| sound.open(rate)).collect::<Result<_>>()?;
        Ok(Self { sounds, readers, waits: vec![0; sounds.len()] })
    }

    /// Rewinds, and shifts each file so as to cancel its entry in `delays`.
    fn rewind(&mut self, delays: &[Option<isize>]) -> Result<()> {
        for (index, (reader, wait)) in self.readers.iter_mut().zip(&mut self.waits).enumerate() {
            let delay = delays.get(index).copied().flatten().unwrap_or(0);
            reader.seek(delay.max(0).unsigned_abs())?;
            *wait = delay.min(0).unsigned_abs();
        }
        Ok(())
    }

    /// The next `size` samples of every file at its own one of `microphones`, as (sounds, `size`).
    fn read_at(&mut self, microphones: &[usize], size: usize) -> Result<Array2<f32>> {
        let blocks = self.read(size)?;
        self.at(|index| microphones[index], &blocks, size)
    }

    /// A note for each file that does not have `length` samples.
    fn misfits(&self, length: usize) -> impl Iterator<Item = String> {
        self.sounds.iter().zip(&self.readers).filter_map(move |(sound, reader)| sound.misfit(reader.length(), length))
    }

    /// The next `size` samples of every file, or what is left of it.
    fn read(&mut self, size: usize) -> Result<Vec<Array2<f32>>> {
        let read = |(reader, wait): (&mut Reader, &mut usize)| {
            let silence = size.min(*wait);
            *wait -= silence;
            let mut block = reader.read(size - silence)?;
            if silence > 0 {
                block = concatenate![Axis(1), Array2::zeros((block.nrows(), silence)), block];
            }
            let finite = block.iter().all(|sample| sample.is_finite());
            ensure!(finite, "{}: a sample is not a finite number", reader.path().display());
            Ok(block)
        };
        self.readers.iter_mut().zip(&mut self.waits).map(read).collect()
    }

    /// One microphone of each of `blocks`, as (sounds, `size`).
    fn at(&self, microphone: impl Fn(usize) -> usize, blocks: &[Array2<f32>], size: usize) -> Result<Array2<f32>> {
        let mut signals = Array2::zeros((blocks.len(), size));
        for (index, block) in blocks.iter().enumerate() {
            let channel = self.sounds[index].channel(&self.readers[index], microphone(index))?;
            signals.slice_mut(s![index, ..block.ncols()]).assign(&block.row(channel));
        }
        Ok(signals)
    }
}
