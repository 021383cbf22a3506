//! A voice: the mean and the covariance of its mel-frequency cepstral coefficients (MFCCs).

use std::array::from_fn;
use std::f32::consts::PI;
use std::ops::Range;

use ndarray::{Array1, Array2, Axis, aview1};

use super::observation::Observation;

/// The coefficients after the first, which is the level.
const COEFFICIENTS: usize = 19;
const BANDS: usize = 40;
const HERTZ: Range<f32> = 100.0..7000.0;
/// The floor under a band's power, as a share of the frame's mean. Noise fills the valleys differently at each place.
const FLOOR: f32 = 1e-2;
/// Keeps the covariance invertible, as a share of its mean variance.
const LOADING: f32 = 1e-3;

pub type Cepstrum = [f32; COEFFICIENTS];

/// From a power spectrum to its MFCCs.
pub struct MelCepstrum {
    /// Each triangular band's first bin, and its weights from there on.
    bands: [(usize, Vec<f32>); BANDS],
    cosines: [[f32; BANDS]; COEFFICIENTS],
}

impl MelCepstrum {
    pub fn new(bin_hertz: f32) -> Self {
        let mel = |hertz: f32| (1.0 + hertz / 700.0).ln() - (1.0 + HERTZ.start / 700.0).ln();
        let position = |bin: usize| (BANDS + 1) as f32 * mel((bin as f32 + 0.5) * bin_hertz) / mel(HERTZ.end);
        let positions: Vec<f32> = (0..(HERTZ.end / bin_hertz) as usize).map(position).collect();
        // On that scale the bands peak at 1, 2 ...
        let band = |band: usize| {
            let [first, end] = [band, band + 2].map(|edge| positions.partition_point(|&at| at < edge as f32));
            (first, positions[first..end].iter().map(|at| 1.0 - (at - (band + 1) as f32).abs()).collect())
        };
        Self {
            bands: from_fn(band),
            cosines: from_fn(|k| from_fn(|band| (PI * (k + 1) as f32 * (band as f32 + 0.5) / BANDS as f32).cos())),
        }
    }

    /// Bins beyond the `powers` are silent.
    pub fn of(&self, powers: &[f32]) -> Cepstrum {
        let bands = self.bands.each_ref().map(|(first, weights)| {
            let powers = &powers[powers.len().min(*first)..powers.len().min(first + weights.len())];
            aview1(powers).dot(&aview1(&weights[..powers.len()]))
        });
        let floor = FLOOR * bands.iter().sum::<f32>() / BANDS as f32 + 1e-20;
        let logs = bands.map(|power| (power / floor + 1.0).ln());
        from_fn(|k| aview1(&self.cosines[k]).dot(&aview1(&logs)))
    }
}

/// The weighted moments of some observations' MFCCs.
#[derive(Clone)]
pub struct Voice {
    pub weight: f32,
    mean: Array1<f32>,
    /// Σ w (c − mean)(c − mean)ᵀ
    scatter: Array2<f32>,
}

impl Voice {
    pub fn of<'a>(observations: impl Iterator<Item = &'a Observation>) -> Self {
        let frames = observations.flat_map(|observation| {
            observation.cepstra.map(|cepstrum| (cepstrum, observation.weight() / observation.cepstra.len() as f32))
        });
        let (cepstra, weights): (Vec<Cepstrum>, Vec<f32>) = frames.unzip();
        let (cepstra, weights) = (Array2::from(cepstra), Array1::from(weights));
        let weight = weights.sum() + 1e-9;
        let mean = weights.dot(&cepstra) / weight;
        let centred = (cepstra - &mean) * weights.sqrt().insert_axis(Axis(1));
        Self { weight, mean, scatter: centred.t().dot(&centred) }
    }

    /// The Bhattacharyya distance between two Gaussians with the covariance S that both share: dᵀ S⁻¹ d / 8. Covariances of their
    /// own told voices apart less well.
    pub fn distance(&self, other: &Self) -> f32 {
        let covariance = (&self.scatter + &other.scatter) / (self.weight + other.weight);
        distances(covariance, (&self.mean - &other.mean).insert_axis(Axis(1)))[0]
    }
}

/// For each of some `observations` in order of time, the evidence that the voice changes just after it: the distance between
/// the voices before and after, times the weight that both have.
pub fn change_evidence(observations: &[&Observation]) -> Array1<f32> {
    let whole = Voice::of(observations.iter().copied());
    // The sum of the deviations so far is w₁ w₂ / w times the difference of the two means.
    let mut sums = Array2::zeros((COEFFICIENTS, observations.len()));
    let (mut sum, mut before, mut weights) = (Array1::zeros(COEFFICIENTS), 0.0, Vec::new());
    for (observation, mut column) in observations.iter().zip(sums.columns_mut()) {
        sum.scaled_add(-observation.weight(), &whole.mean);
        for cepstrum in &observation.cepstra {
            sum.scaled_add(observation.weight() / observation.cepstra.len() as f32, &aview1(cepstrum));
        }
        column.assign(&sum);
        before += observation.weight();
        weights.push((before * (1.0 - before / whole.weight)).max(1.0));
    }
    distances(whole.scatter / whole.weight, sums) / aview1(&weights)
}

/// dᵀ S⁻¹ d / 8 for each column d.
fn distances(mut covariance: Array2<f32>, mut differences: Array2<f32>) -> Array1<f32> {
    let load = LOADING * covariance.diag().sum() / COEFFICIENTS as f32 + 1e-12;
    covariance.diag_mut().mapv_inplace(|variance| variance + load);
    // By elimination: each coefficient adds what the earlier ones do not predict of it.
    let mut distances = Array1::zeros(differences.ncols());
    for k in 0..COEFFICIENTS {
        let (row, own) = (covariance.row(k).to_owned(), differences.row(k).to_owned());
        distances.scaled_add(1.0 / (8.0 * row[k]), &own.pow2());
        for j in k + 1..COEFFICIENTS {
            differences.row_mut(j).scaled_add(-row[j] / row[k], &own);
            covariance.row_mut(j).scaled_add(-row[j] / row[k], &row);
        }
    }
    distances
}
