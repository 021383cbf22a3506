//! The level and the peak of a track, measured while it is written.

use ndarray::ArrayView1;

use super::Track;

/// The level that stands for silence.
const SILENCE_DB: f64 = -200.0;

#[derive(Clone, Default)]
pub struct Meter {
    length: usize,
    energy: f64,
    peak: f32,
}

impl Meter {
    pub fn add(&mut self, heard: ArrayView1<f32>) {
        // Sums side by side, which the compiler turns into vector instructions.
        const LANES: usize = 8;
        let heard = heard.as_standard_layout();
        let (groups, rest) = heard.as_slice().unwrap_or_default().as_chunks::<LANES>();
        let last = std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or(0.0));
        let (mut energies, mut peaks) = ([0.0; LANES], [0.0; LANES]);
        for group in groups.iter().chain([&last]) {
            for lane in 0..LANES {
                energies[lane] += f64::from(group[lane]).powi(2);
                peaks[lane] = if group[lane].abs() > peaks[lane] { group[lane].abs() } else { peaks[lane] };
            }
        }
        self.length += heard.len();
        self.energy += energies.iter().sum::<f64>();
        self.peak = peaks.into_iter().fold(self.peak, f32::max);
    }

    /// The measured track's entry in `unmix.json`.
    pub fn track(&self, file: String, microphone: usize) -> Track {
        let decibels = |power: f64| ((10.0 * power.log10()).max(SILENCE_DB) * 100.0).round() as f32 / 100.0;
        Track {
            file,
            microphone,
            level_db: decibels(self.energy / self.length.max(1) as f64),
            peak_db: decibels(f64::from(self.peak).powi(2)),
            ..Track::default()
        }
    }
}
