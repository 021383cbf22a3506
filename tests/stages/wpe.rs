use ndarray::{Array2, s};
use unmix::lanes::prelude::*;
use unmix::room::white_noise;
use unmix::separation::framing::Framing;
use unmix::separation::wpe::{Effort, late};

const RATE: u32 = 8000;

/// Bursts of noise that reach the second channel a sample later.
fn bursts() -> Array2<f32> {
    let noise = white_noise(1, 10 * RATE as usize + 1, 1);
    let level = |n: usize| if (n / 900).pow(2) % 7 < 2 { 1.0 } else { 0.03 };
    Array2::from_shape_fn((2, 10 * RATE as usize), |(channel, n)| level(n) * noise[[0, n + 1 - channel]])
}

fn error_db(wanted: &Array2<f32>, got: &Array2<f32>) -> f32 {
    10.0 * ((got - wanted).pow2().sum() / wanted.pow2().sum()).log10()
}

#[test]
fn late_echoes_go_and_the_direct_sound_stays() {
    fn check<S: Simd>(simd: S) {
        let dry = bursts();
        let mut wet = dry.clone();
        for (channel, delay, gain) in [(0, 640, 0.5), (1, 768, -0.5), (0, 1024, 0.3)] {
            let echo = &dry.slice(s![channel, ..dry.ncols() - delay]) * gain;
            wet.slice_mut(s![channel, delay..]).scaled_add(1.0, &echo);
        }
        let framing = Framing { simd, rate: RATE, length: dry.ncols() };
        let (before, after) = (error_db(&dry, &wet), error_db(&dry, &(&wet - late(framing, &wet, Effort::THOROUGH))));
        assert!(after < before - 5.0, "from {before:.1} dB to {after:.1} dB");
    }
    on_each_simd!(check);
}

#[test]
fn a_lone_word_on_a_quiet_line_is_not_blown_up_wherever_it_falls() {
    fn check<S: Simd>(simd: S) {
        let (talk, noise) = (bursts(), white_noise(1, 60 * RATE as usize, 2));
        for start in [20_000, 30_000, 40_000].map(|sample| 20 * RATE as usize + sample) {
            let level = |n: usize| if (start..start + 2000).contains(&n) { 1.0 } else { 1e-4 };
            let dry = Array2::from_shape_fn((2, noise.ncols()), |(channel, n)| {
                if channel == 0 { talk[[0, n % talk.ncols()]] } else { level(n) * noise[[0, n]] }
            });
            let [quick, thorough] = [Effort::QUICK, Effort::THOROUGH].map(|effort| {
                let late = late(Framing { simd, rate: RATE, length: dry.ncols() }, &dry, effort);
                10.0 * (late.slice(s![.., start..start + 6000]).pow2().sum() / 2000.0).log10()
            });
            assert!(quick < thorough + 1.0, "{quick:.1} dB against {thorough:.1} at {start}");
        }
    }
    on_each_simd!(check);
}
