//! Background noise, repeatable from a seed.

use std::f64::consts::{PI, TAU};

use fastrand::Rng;
use ndarray::{Array2, ArrayView1, s};
use num_complex::Complex32;
use rayon::prelude::*;
use realfft::RealFftPlanner;

use super::{
    Error, Position, SPEED_OF_SOUND, Shoebox, check_rate,
    delay::{REACH, add_impulse},
    distance, gaussian,
};
use crate::lanes::dispatch;

/// The number of plane waves that stand for sound from every direction.
const DIRECTIONS: usize = 96;
/// Above this frequency in hertz, diffuse noise falls by 6 dB an octave, as ventilation does.
const CORNER: f64 = 400.0;

/// Gaussian noise of variance 1, independent in each channel: the microphones' own hiss.
pub fn white_noise(channels: usize, length: usize, seed: u64) -> Array2<f32> {
    let mut random = Rng::with_seed(seed);
    Array2::from_shape_simple_fn((channels, length), || gaussian::draw(&mut random))
}

/// Gaussian noise of variance 1 that reaches `microphones` from all directions alike, as
/// (microphones, samples). Two microphones d apart have the coherence sin(kd) / kd.
pub fn diffuse_noise(microphones: &[Position], length: usize, rate: u32, seed: u64) -> Result<Array2<f32>, Error> {
    check_rate(rate)?;
    let in_a_room = |position: &&Position| position.iter().all(|x| x.abs() <= *Shoebox::SIDES.end());
    if let Some(&outside) = microphones.iter().find(|position| !in_a_room(position)) {
        return Err(Error::Outside(outside));
    }
    let origin = microphones.first().copied().unwrap_or_default();
    let radius = microphones.iter().map(|&microphone| distance(origin, microphone)).fold(0.0, f64::max);
    let samples_per_metre = f64::from(rate) / SPEED_OF_SOUND;
    let taps = (2.0 * radius * samples_per_metre) as usize + 2 * REACH + 2;

    let delays = |direction: Position| {
        let delay = |microphone: &Position| {
            let ahead: f64 = (0..3).map(|axis| direction[axis] * (microphone[axis] - origin[axis])).sum();
            REACH as f64 + (radius - ahead) * samples_per_metre
        };
        microphones.iter().map(delay).collect()
    };
    let delays: Vec<_> = (0..DIRECTIONS).map(on_sphere).map(delays).collect();

    let pole = (-TAU * CORNER / f64::from(rate)).exp() as f32;
    let input_gain = (1.0 - pole * pole).sqrt();
    // A wave's first value is the state that the low-pass starts from. It must then reach every microphone.
    let run_in = 1 + taps;
    let mut noise = white_waves(&delays, taps, run_in + length, input_gain.recip(), seed);
    // The low-pass is the same for all waves, so it can wait for their sum.
    for mut microphone in noise.outer_iter_mut() {
        let mut state = 0.0;
        for sample in &mut microphone {
            state = pole * state + input_gain * *sample;
            *sample = state;
        }
    }
    Ok(noise.slice(s![.., run_in..]).to_owned())
}

/// The sum of white waves, as (microphones, samples). `delays` has each wave's delay to each microphone, which fits in
/// `taps`, and `first_gain` scales each wave's first value.
///
/// This is overlap-add with the sum taken on the spectra: a block costs one transform a wave and one a microphone,
/// where rendering each wave by itself would cost their product.
fn white_waves(delays: &[Vec<f64>], taps: usize, length: usize, first_gain: f32, seed: u64) -> Array2<f32> {
    let microphones = delays[0].len();
    let size = (2 * taps).next_power_of_two().max(4096);
    let hop = size - taps + 1;
    let mut planner = RealFftPlanner::<f32>::new();
    let forward = planner.plan_fft_forward(size);
    let spectrum_of = |mut signal: Vec<f32>| {
        signal.resize(size, 0.0);
        let mut spectrum = forward.make_output_vec();
        forward.process(&mut signal, &mut spectrum).expect("the buffers have the plan's sizes");
        spectrum
    };
    let filter_of = |&delay: &f64| {
        let mut response = vec![0.0; taps];
        add_impulse(&mut response, delay, (delays.len() as f32).sqrt().recip() / size as f32);
        spectrum_of(response)
    };

    let blocks: Vec<_> = (0..length).step_by(hop).map(|start| start..length.min(start + hop)).collect();
    let mut sums = vec![vec![vec![Complex32::ZERO; size / 2 + 1]; microphones]; blocks.len()];
    let mut random = Rng::with_seed(seed);
    for delays in delays {
        let filters: Vec<_> = delays.iter().map(filter_of).collect();
        let generators: Vec<_> = blocks.iter().map(|block| gaussian::split_off(&mut random, block.len())).collect();
        (&mut sums, &blocks, generators).into_par_iter().for_each(|(sums, block, random)| {
            let mut wave = dispatch!(simd => gaussian::draw_many(simd, random, block.len()));
            if block.start == 0 {
                wave[0] *= first_gain;
            }
            let wave = spectrum_of(wave);
            for (sum, filter) in sums.iter_mut().zip(&filters) {
                for ((sum, wave), filter) in sum.iter_mut().zip(&wave).zip(filter) {
                    *sum += wave * filter;
                }
            }
        });
    }

    let inverse = planner.plan_fft_inverse(size);
    let mut part = inverse.make_output_vec();
    let mut noise = Array2::zeros((microphones, length));
    for (block, sums) in blocks.iter().zip(sums) {
        let end = length.min(block.start + size);
        for (mut sum, mut microphone) in sums.into_iter().zip(noise.outer_iter_mut()) {
            inverse.process(&mut sum, &mut part).expect("the spectrum is of a real signal, and of the plan's size");
            let part = ArrayView1::from(&part[..end - block.start]);
            microphone.slice_mut(s![block.start..end]).scaled_add(1.0, &part);
        }
    }
    noise
}

/// One of [`DIRECTIONS`] unit vectors, spread evenly on a Fibonacci spiral.
fn on_sphere(index: usize) -> Position {
    let height = (2 * index + 1) as f64 / DIRECTIONS as f64 - 1.0;
    let (sin, cos) = (index as f64 * PI * (3.0 - 5f64.sqrt())).sin_cos();
    let across = (1.0 - height * height).sqrt();
    [across * cos, across * sin, height]
}
