//! Scores of separated tracks against references: BSS Eval (Vincent, Gribonval and Févotte, 2006)
//! and SI-SDR (Le Roux et al., 2019).
//!
//! BSS Eval splits a track into a *target*, the part that a filter of 512 taps can make of one
//! reference; *interference*, what such filters can add from the other references; and
//! *artefacts*, the rest. These are orthogonal projections, so their energies follow from the
//! correlations alone, and no filtered signal is ever computed.
//!
//! ```
//! use ndarray::array;
//! use unmix::{metrics, room::white_noise};
//!
//! let references = white_noise(2, 100_000, 1);
//! // The tracks are swapped, and each holds a tenth of the other source.
//! let tracks = array![[0.1, 1.0], [1.0, 0.1]].dot(&references);
//! let table = metrics::evaluate(references.view(), tracks.view())?;
//! assert_eq!(metrics::best_matching(table.view()), [Some(1), Some(0)]);
//! assert!((table[[0, 1]].sdr - 20.0).abs() < 0.1);
//! # Ok::<(), metrics::Error>(())
//! ```

mod correlation;
mod diarization;
mod toeplitz;

use ndarray::{Array2, ArrayView1, ArrayView2, Axis, s};
use serde::Serialize;

use crate::{Options, assignment::best_assignment};
use correlation::Correlator;
pub use diarization::{DiarizationError, diarization_error};
use toeplitz::projected_energies;

/// The length of the filter that BSS Eval forgives.
const TAPS: usize = 512;
/// Scores are held within this many dB of zero: beyond it they only measure rounding.
pub const LIMIT_DB: f64 = 100.0;

/// One track against one reference, in dB. A silent track scores minus [`LIMIT_DB`] throughout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Scores {
    /// Signal to distortion: the target against all the rest.
    pub sdr: f64,
    /// Signal to interference: the target against the other sources.
    pub sir: f64,
    /// Signal to artefacts: all the sources against what is none of them.
    pub sar: f64,
    /// Scale-invariant SDR, which forgives a gain but no filter.
    pub si_sdr: f64,
}

impl Scores {
    /// Whether the track holds nothing at all.
    pub fn is_silent(&self) -> bool {
        self.sar <= -LIMIT_DB
    }
}

/// Why tracks could not be scored. Fields count from 0, messages from 1.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There are no references, or more than [`Options::MAX_SOURCES`].
    #[error("there are {0} references, and the limits are 1 to {max}", max = Options::MAX_SOURCES)]
    References(usize),
    /// An array has the wrong shape.
    #[error("expected (signals, samples) of {expected:?}, and got {got:?}")]
    Shape {
        /// The shape that would fit.
        expected: (usize, usize),
        /// The shape that came.
        got: (usize, usize),
    },
    /// This reference holds only zeros.
    #[error("reference {} is silent", .0 + 1)]
    SilentReference(usize),
    /// A sample is NaN or infinite.
    #[error("a sample is not a finite number")]
    NotFinite,
    /// One reference is a copy or a mix of the others, to within rounding.
    #[error("the references are not independent: one is a copy or a mix of the others")]
    DependentReferences,
}

/// Scores each of `tracks` against each of `references`, both (signals, samples) and equally
/// long, as (references, tracks).
pub fn evaluate(references: ArrayView2<f32>, tracks: ArrayView2<f32>) -> Result<Array2<Scores>, Error> {
    let mut scorer = Scorer::new(references.nrows(), tracks.nrows())?;
    scorer.push(references, tracks)?;
    scorer.finish()
}

/// The SDR in dB of one track against one reference of the same length.
pub fn sdr(reference: ArrayView1<f32>, track: ArrayView1<f32>) -> Result<f64, Error> {
    Ok(evaluate(reference.insert_axis(Axis(0)), track.insert_axis(Axis(0)))?[[0, 0]].sdr)
}

/// For each reference of a (references, tracks) table, its track in the matching with the highest
/// mean SIR. No track serves twice and a silent one never, so a reference may go without.
pub fn best_matching(table: ArrayView2<Scores>) -> Vec<Option<usize>> {
    let sounding: Vec<usize> = (0..table.ncols()).filter(|&t| !table.column(t).iter().all(Scores::is_silent)).collect();
    // Against a single reference nothing interferes, and only the SDR tells tracks apart.
    let merit = |scores: Scores| if table.nrows() == 1 { scores.sdr } else { scores.sir };
    let merits = table.select(Axis(1), &sounding).mapv(merit);
    best_assignment(merits.view()).into_iter().map(|column| column.map(|column| sounding[column])).collect()
}

/// [`evaluate`] for signals that come a block at a time, in memory that does not grow with them.
pub struct Scorer {
    references: usize,
    tracks: usize,
    correlator: Correlator,
}

impl Scorer {
    /// A scorer for this many references and tracks.
    pub fn new(references: usize, tracks: usize) -> Result<Self, Error> {
        if !(1..=Options::MAX_SOURCES).contains(&references) {
            return Err(Error::References(references));
        }
        Ok(Self { references, tracks, correlator: Correlator::new(references, tracks) })
    }

    /// Takes the next samples of every signal, as (signals, samples).
    pub fn push(&mut self, references: ArrayView2<f32>, tracks: ArrayView2<f32>) -> Result<(), Error> {
        for (got, signals) in [(references.dim(), self.references), (tracks.dim(), self.tracks)] {
            let expected = (signals, references.ncols());
            if got != expected {
                return Err(Error::Shape { expected, got });
            }
        }
        self.correlator.push(references, tracks);
        Ok(())
    }

    /// The scores of all that was pushed, as (references, tracks).
    pub fn finish(self) -> Result<Array2<Scores>, Error> {
        let (lags, energies) = self.correlator.finish().ok_or(Error::NotFinite)?;
        let (among, against) = lags.view().split_at(Axis(1), self.references);
        if let Some(silent) = (0..self.references).find(|&r| among[[r, r, 0]] <= 0.0) {
            return Err(Error::SilentReference(silent));
        }
        let of_all = projected_energies(among, against).ok_or(Error::DependentReferences)?;
        let mut table = Array2::default((self.references, self.tracks));
        for (r, mut row) in table.outer_iter_mut().enumerate() {
            let targets = projected_energies(among.slice(s![r..=r, r..=r, ..]), against.slice(s![r..=r, .., ..]))
                .ok_or(Error::DependentReferences)?;
            for (t, scores) in row.iter_mut().enumerate() {
                let scaled = against[[r, t, 0]].powi(2) / among[[r, r, 0]];
                *scores = Scores {
                    sdr: part_against_rest(targets[t], energies[t]),
                    sir: part_against_rest(targets[t], of_all[t]),
                    sar: part_against_rest(of_all[t], energies[t]),
                    si_sdr: part_against_rest(scaled, energies[t]),
                };
            }
        }
        Ok(table)
    }
}

/// 10 log (part / (whole − part)), within the limits.
fn part_against_rest(part: f64, whole: f64) -> f64 {
    if part <= 0.0 {
        return -LIMIT_DB;
    }
    (10.0 * (part / (whole - part).max(0.0)).log10()).clamp(-LIMIT_DB, LIMIT_DB)
}
