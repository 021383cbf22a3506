//! The channels' levels and their coherence with each other, by band and over time.
//!
//! Time is cut into cells of half a second, and a cell into frames that do not overlap. With U = X/|X| for each bin of a
//! frame, a pair of channels has the cross-spectrum C = Σ Uₐ U_b* over a cell's N frames. |C|²/N is 1 for unrelated sound
//! and N for one source, whatever the levels are.

use std::f32::consts::{PI, TAU};
use std::ops::Range;
use std::sync::Arc;

use num_complex::Complex32;
use rayon::prelude::*;
use realfft::{RealFftPlanner, RealToComplex};

use crate::lanes::prelude::*;
use crate::stft::frame_size;

const FRAME_MS: f32 = 32.0;
/// The frames of a cell.
pub const FRAMES: usize = 16;
/// The bands: the bass, and three of speech.
pub const BANDS: usize = 4;
pub const EDGES_HZ: [f32; BANDS + 1] = [30.0, 160.0, 500.0, 1250.0, 4000.0];
/// A channel is paired with so many others to either side, around a ring. Up to five channels, that is every pair.
const NEIGHBOURS: usize = 2;
/// The most cells of all channels, about 25 MB. From there on, every other one is dropped.
const MOST_CELLS: usize = 1 << 16;
/// The bins over which the change of phase between cells is summed. 400 ppm turn it by 0.3 rad across them.
const GROUP: usize = 8;

/// One channel in one cell.
#[derive(Clone)]
pub struct Levels {
    /// For each frame and band, the mean of the bins' dB. It is −∞ in digital silence.
    pub frames: [[f32; BANDS]; FRAMES],
    /// Each band's power.
    pub powers: [f64; BANDS],
    /// The samples' variance.
    pub variance: f64,
}

/// Two channels in one cell.
#[derive(Clone, Copy, Default)]
pub struct Relation {
    /// |C|²/N over the bins.
    pub coherence: f32,
    /// For each band, the correlation coefficient at no delay.
    pub correlations: [f32; BANDS],
    /// How much later the second channel hears than in the cell before, in seconds a second.
    pub drift: f32,
    /// The correlation of C with that of the cell before, but for the drift: near 1 for one talker who holds still.
    pub likeness: f32,
}

pub struct Cell {
    /// Its first sample, in the recording's own time.
    pub start: usize,
    pub channels: Vec<Levels>,
    /// One for each of [`Coherence::pairs`].
    pub pairs: Vec<Relation>,
}

pub struct Coherence {
    pub cells: Vec<Cell>,
    /// Each with the lower channel first.
    pub pairs: Vec<[usize; 2]>,
    pub rate: u32,
    /// The samples of a frame.
    pub frame: usize,
    /// Each band's bins.
    pub bands: [Range<usize>; BANDS],
    /// One cell in so many is measured.
    stride: usize,
    /// Where the next cell is due.
    next: usize,
    window: Vec<f32>,
    fft: Arc<dyn RealToComplex<f32>>,
}

/// One channel's (frames, bins) in a cell, with real and imaginary parts apart.
struct Phases {
    re: Vec<f32>,
    im: Vec<f32>,
    /// |X|, for the cell at a peak of 1.
    sizes: Vec<f32>,
    powers: [f32; BANDS],
    sounding_frames: usize,
}

impl Levels {
    /// Whether it holds any digital silence.
    pub fn has_silence(&self) -> bool {
        self.frames.iter().any(|bands| bands[0] == f32::NEG_INFINITY)
    }
}

impl Coherence {
    pub fn new(channels: usize, rate: u32) -> Self {
        let frame = frame_size(FRAME_MS, rate);
        let bin = |hertz: f32| (hertz.min(0.45 * rate as f32) * frame as f32 / rate as f32).round() as usize;
        let are_near = |[a, b]: &[usize; 2]| (b - a).min(channels + a - b) <= NEIGHBOURS;
        Self {
            cells: Vec::new(),
            pairs: (0..channels).flat_map(|b| (0..b).map(move |a| [a, b])).filter(are_near).collect(),
            rate,
            frame,
            bands: std::array::from_fn(|band| bin(EDGES_HZ[band])..bin(EDGES_HZ[band + 1])),
            stride: 1,
            next: 0,
            window: (0..frame).map(|n| (PI * (n as f32 + 0.5) / frame as f32).sin().powi(2)).collect(),
            fft: RealFftPlanner::new().plan_fft_forward(frame),
        }
    }

    /// Takes in each channel's samples from `start` on. What does not fill a cell is passed over.
    pub fn add<S: Simd>(&mut self, simd: S, rows: &[&[f32]], start: usize) {
        let (length, step) = (FRAMES * self.frame, self.stride * FRAMES * self.frame);
        let end = rows.first().map_or(0, |row| row.len() + 1).saturating_sub(length);
        let starts: Vec<usize> = (self.next.saturating_sub(start)..end).step_by(step).collect();
        let (mut cells, crosses): (Vec<Cell>, Vec<Vec<Vec<Complex32>>>) = (starts.par_iter())
            .map(|&from| {
                let (channels, phases): (_, Vec<_>) =
                    rows.iter().map(|row| analyse(simd, self, &row[from..from + length])).unzip();
                let (pairs, crosses) =
                    self.pairs.iter().map(|&[a, b]| relate(simd, &self.bands, &phases[a], &phases[b])).unzip();
                (Cell { start: start + from, channels, pairs }, crosses)
            })
            .unzip();
        cells.par_iter_mut().skip(1).zip(crosses.par_windows(2)).for_each(|(cell, crosses)| {
            for (pair, relation) in cell.pairs.iter_mut().enumerate() {
                let (delay, likeness) = slip(&crosses[0][pair], &crosses[1][pair]);
                (relation.drift, relation.likeness) = (delay * self.frame as f32 / step as f32, likeness);
            }
        });
        self.next = cells.last().map_or(self.next, |cell| cell.start + step);
        self.cells.extend(cells);
        if self.cells.len() * rows.len() > MOST_CELLS {
            self.cells = std::mem::take(&mut self.cells).into_iter().step_by(2).collect();
            self.stride *= 2;
        }
    }

    /// Whether a cell holds none of some stretches.
    pub fn is_clear(&self, cell: usize, stretches: &[Range<usize>]) -> bool {
        let start = self.cells[cell].start;
        stretches.iter().all(|stretch| stretch.end <= start || start + FRAMES * self.frame <= stretch.start)
    }

    /// The channels that one is paired with, each with the index of that pair.
    pub fn partners(&self, channel: usize) -> impl Iterator<Item = (usize, usize)> {
        let pairs = self.pairs.iter().enumerate().filter(move |(_, pair)| pair.contains(&channel));
        pairs.map(move |(index, [a, b])| (a + b - channel, index))
    }
}

pub fn decibels(power: f64) -> f32 {
    10.0 * power.log10() as f32
}

/// A sum in parts side by side, which the compiler turns into vector instructions.
#[inline(always)]
fn sum_of(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    let (groups, rest) = values.as_chunks::<8>();
    let mut sums = [0.0; 8];
    for group in groups {
        for k in 0..8 {
            sums[k] += term(group[k]);
        }
    }
    sums.iter().sum::<f32>() + rest.iter().map(|&value| term(value)).sum::<f32>()
}

#[simd]
fn analyse<S: Simd>(_: S, setup: &Coherence, samples: &[f32]) -> (Levels, Phases) {
    let bins = setup.bands[BANDS - 1].end;
    // The bits of positive floats are in the order of their values.
    let peak = f32::from_bits(samples.iter().map(|sample| sample.abs().to_bits()).fold(0, u32::max));
    let scale = 1.0 / peak.clamp(1e-36, 1e36);
    let (unit, mean) = (f64::from(scale).powi(-2), sum_of(samples, |x| x * scale) / samples.len() as f32);
    let (mut frames, unit_db) = ([[f32::NEG_INFINITY; BANDS]; FRAMES], decibels(unit));
    let [mut re, mut im, mut sizes] = [(); 3].map(|()| vec![0.0; FRAMES * bins]);
    let (mut powers, mut sounding_frames) = ([0.0; BANDS], 0);
    let fft = &setup.fft;
    let (mut input, mut spectrum, mut scratch) = (fft.make_input_vec(), fft.make_output_vec(), fft.make_scratch_vec());
    for (t, frame) in samples.chunks_exact(setup.frame).enumerate() {
        if frame.iter().all(|&sample| sample == frame[0]) {
            continue;
        }
        sounding_frames += 1;
        for ((slot, sample), weight) in input.iter_mut().zip(frame).zip(&setup.window) {
            *slot = (sample * scale - mean) * weight;
        }
        fft.process_with_scratch(&mut input, &mut spectrum, &mut scratch).expect("the buffers are the plan's own");
        let [re, im, sizes] = [&mut re, &mut im, &mut sizes].map(|all| &mut all[t * bins..][..bins]);
        for (k, x) in spectrum[..bins].iter().enumerate() {
            sizes[k] = (x.norm_sqr() + 1e-20).sqrt();
            let inverse = 1.0 / sizes[k];
            (re[k], im[k]) = (x.re * inverse, x.im * inverse);
        }
        for (band, bins) in setup.bands.iter().enumerate() {
            let sizes = &sizes[bins.clone()];
            powers[band] += sum_of(sizes, |size| size * size);
            // A float's bits, read as an integer, are 2²³ (log₂ + 127) to within 0.09 of the logarithm.
            let bits = sum_of(sizes, |size| (size.to_bits() as i32 - (127 << 23)) as f32) / sizes.len().max(1) as f32;
            frames[t][band] = 6.0206 * bits / (1 << 23) as f32 + unit_db;
        }
    }
    let variance = unit * f64::from(sum_of(samples, |x| (x * scale - mean).powi(2))) / samples.len() as f64;
    let levels = Levels { frames, powers: powers.map(|power| unit * f64::from(power)), variance };
    (levels, Phases { re, im, sizes, powers, sounding_frames })
}

/// The relation but for its drift, and C.
#[simd]
fn relate<S: Simd>(_: S, bands: &[Range<usize>; BANDS], a: &Phases, b: &Phases) -> (Relation, Vec<Complex32>) {
    let bins = bands[BANDS - 1].end;
    let [mut re, mut im, mut products] = [(); 3].map(|()| vec![0.0; bins]);
    let (re, im, products) = (&mut re[..bins], &mut im[..bins], &mut products[..bins]);
    for t in 0..FRAMES {
        let [a_re, a_im, a_sizes, b_re, b_im, b_sizes] =
            [&a.re, &a.im, &a.sizes, &b.re, &b.im, &b.sizes].map(|all| &all[t * bins..][..bins]);
        for k in 0..bins {
            let real = a_re[k] * b_re[k] + a_im[k] * b_im[k];
            re[k] += real;
            im[k] += a_im[k] * b_re[k] - a_re[k] * b_im[k];
            products[k] += real * a_sizes[k] * b_sizes[k];
        }
    }
    // The bass is coherent through hum and rumble alone.
    let speech = bands[1].start..bins;
    re[..speech.start].fill(0.0);
    im[..speech.start].fill(0.0);
    let chance = (a.sounding_frames.min(b.sounding_frames) * speech.len()).max(1) as f32;
    let correlation = |band: usize| {
        sum_of(&products[bands[band].clone()], |x| x) / (a.powers[band].sqrt() * b.powers[band].sqrt()).max(1e-30)
    };
    let relation = Relation {
        coherence: (sum_of(re, |x| x * x) + sum_of(im, |x| x * x)) / chance,
        correlations: std::array::from_fn(correlation),
        ..Relation::default()
    };
    (relation, re.iter().zip(im.iter()).map(|(&re, &im)| Complex32::new(re, im)).collect())
}

/// The delay in frames by which one cross-spectrum differs from the one before, and their correlation without it.
///
/// It is the least-squares slope of the phase of their product, unwrapped from the low bins up.
fn slip(before: &[Complex32], after: &[Complex32]) -> (f32, f32) {
    let product = |(a, b): (&[Complex32], &[Complex32])| a.iter().zip(b).map(|(a, b)| b * a.conj()).sum::<Complex32>();
    let groups: Vec<(f32, Complex32)> = (before.chunks(GROUP).zip(after.chunks(GROUP)).map(product).enumerate())
        .map(|(group, sum)| (TAU * (GROUP as f32 * (group as f32 + 0.5) - 0.5), sum))
        .collect();
    let (mut delay, mut weights, mut agreement) = (0.0, 1e-10, 0.0);
    for (omega, sum) in groups {
        let rest = sum * Complex32::cis(-omega * delay);
        let size = rest.norm_sqr().sqrt();
        weights += size * omega * omega;
        delay += size * omega * rest.arg() / weights;
        agreement += rest.re;
    }
    let power = |spectrum: &[Complex32]| spectrum.iter().map(Complex32::norm_sqr).sum::<f32>();
    (delay, agreement / (power(before) * power(after)).sqrt().max(1e-10))
}
