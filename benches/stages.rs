//! Each stage of the signal path on a sample, and the main kernels in floating-point operations a second.

use std::hint::black_box;
use std::path::Path;
use std::time::Duration;

use criterion::{BatchSize, Criterion, Throughput};
use ndarray::Array2;
use unmix::diarization::memory::Memory;
use unmix::diarization::rough::{Effort, Prior, rough};
use unmix::lanes::prelude::*;
use unmix::lanes::{self, Lagged};
use unmix::separation::bleed::{Ownership, bleed};
use unmix::separation::framing::{Framing, Situation};
use unmix::separation::ica::components::{Search, aligned_ica};
use unmix::separation::ica::restricted_pca::Subspace;
use unmix::separation::level_differences::LevelDifferences;
use unmix::separation::reverberate::{Target, Wanted, reverberate};
use unmix::separation::{ambience, refine, wpe};
use unmix::{Method, Options, Score};

// The command's allocator, so that the figures are the command's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SAMPLE: &str = "samples/three-on-array.flac";
const SOURCES: usize = 3;

fn stages<S: Simd>(simd: S, criterion: &mut Criterion, mix: &Array2<f32>, rate: u32) {
    let framing = Framing { simd, rate, length: mix.ncols() };
    let stft = framing.long(
        mix.nrows(),
        SOURCES,
        Situation { room: true, motion: 0.0, top_hertz: None, longest_ms: f32::INFINITY },
        None,
    );
    let dry = mix - wpe::late(framing, mix, wpe::Effort::QUICK);
    let short = framing.tracking().analyse(&dry);
    let blind = Prior {
        slots: Vec::new(),
        paths: Vec::new(),
        speaking: vec![vec![1.0; framing.tracking().frames()]; SOURCES],
        nearness: 0.0,
    };
    let roughly = || {
        rough(simd, framing.tracking(), &short, &blind, &mut Memory::default(), Effort { talkers: SOURCES, rounds: 2 })
            .1
    };
    let guide = roughly().resampled(&stft);
    let x = stft.analyse(&dry);
    let search =
        Search { sources: SOURCES, score: Score::Circular, guide: Some(&guide), steers: true, effort: 1.0, spare: 1.0 };
    let demixers = aligned_ica(simd, &stft, &x, search);
    let estimates = refine::refine(simd, &stft, x.clone(), &demixers, &guide);
    let microphone = mix.select(ndarray::Axis(0), &[0]);
    let target = Target { signal: &microphone, present: 0..mix.ncols(), channel: Some(0) };

    let mut group = criterion.benchmark_group("stage");
    group.bench_function("ambience", |b| b.iter(|| ambience::reverberant(framing, mix)));
    group.bench_function("dereverberate", |b| b.iter(|| wpe::late(framing, mix, wpe::Effort::QUICK)));
    group.bench_function("count", |b| b.iter(|| unmix::diarization::novelty::novelty_curve(framing, &dry)));
    group.bench_function("stft", |b| b.iter(|| stft.analyse(&dry)));
    group.bench_function("inverse stft", |b| b.iter(|| stft.synthesise(&x)));
    group.bench_function("pca on one thread", |b| {
        b.iter(|| x.iter().for_each(|x| _ = black_box(Subspace::of(simd, &x.rows()))))
    });
    for score in [Score::Circular, Score::Adaptive, Score::Noncircular] {
        group.bench_function(format!("pca, ica and align/{score:?}"), |b| {
            b.iter(|| aligned_ica(simd, &stft, &x, Search { score, ..search }))
        });
    }
    group.bench_function("rough separation, from a blind start", |b| b.iter(roughly));
    let [pairs, usual] = [15.0, 0.0].map(|db| Array2::from_elem((mix.nrows(), mix.nrows()), db));
    let leads = LevelDifferences { pairs, usual, overall: vec![15.0; mix.nrows()], feeds: vec![false; mix.nrows()] };
    let ownership = Ownership::new(leads, |_, _| false);
    let unexpected = Matrix::filled(mix.nrows() + 1, framing.close(None).frames(), 0.0);
    group.bench_function("bleed", |b| {
        b.iter(|| bleed(simd, &framing.close(None), mix, &ownership, &unexpected, f32::INFINITY))
    });
    group.bench_function("refine", |b| {
        b.iter_batched(|| x.clone(), |x| refine::refine(simd, &stft, x, &demixers, &guide), BatchSize::PerIteration);
    });
    group.bench_function("reverberate", |b| {
        b.iter(|| reverberate(simd, &stft, &estimates, &[0; SOURCES], &target, Wanted::Each(&[0, 1, 2])))
    });
    for method in [Method::Ica, Method::Full] {
        let options = Options { method, ..Options::default() };
        group.bench_function(format!("whole/{method:?}"), |b| b.iter(|| unmix::separate(mix.view(), rate, &options)));
    }
}

/// On one thread. An element is one floating-point operation that the kernel performs.
fn kernels<S: Simd>(simd: S, criterion: &mut Criterion, mix: &Array2<f32>, rate: u32) {
    const TAPS: usize = 18;
    let x = Framing { simd, rate, length: mix.ncols() }.short().analyse(mix).swap_remove(4);
    let (rows, weights) = (x.rows(), lanes::powers(simd, &x.rows()));
    let (size, past) = (rows.len(), Lagged::new(simd, &rows, 2..2 + TAPS));
    let (unknowns, filters) = (size * TAPS, past.fit(&rows, &weights[0], 1e-4));
    let mut group = criterion.benchmark_group("kernel");
    let mut time = |name: &str, operations_a_point: usize, kernel: &dyn Fn()| {
        group.throughput(Throughput::Elements((operations_a_point * x.columns() * width::<S>()) as u64));
        group.bench_function(name, |b| b.iter(kernel));
    };
    // A product of two rows takes 6 operations, its weighted sum 4, and a complex multiply-add 8.
    let gram = 2 * unknowns * (unknowns + 1) + 6 * size * size * TAPS;
    time("fit a filter", gram + 8 * size * unknowns, &|| _ = black_box(past.fit(&rows, &weights[0], 1e-4)));
    time("apply a filter", 8 * size * unknowns, &|| _ = black_box(past.predict(&filters)));
    let covariances = size * (size + 1) / 2 * (6 + 4 * size);
    time("weighted covariances", covariances, &|| {
        _ = black_box(lanes::weighted_covariances(simd, &rows, &weights.rows()))
    });
    time("peak", PEAK_CHAINS * 2, &|| _ = black_box(multiply_adds(simd, black_box(x.columns()))));
}

/// Enough independent chains to keep every multiply-add unit busy.
const PEAK_CHAINS: usize = 12;

#[simd]
fn multiply_adds<S: Simd>(simd: S, steps: usize) -> [Real<S>; PEAK_CHAINS] {
    let (mut chains, factor) = black_box(([splat(simd, 1.0); PEAK_CHAINS], splat(simd, 0.5)));
    for _ in 0..steps {
        for chain in &mut chains {
            *chain = chain.mul_add(factor, factor);
        }
    }
    chains
}

fn main() -> Result<(), unmix::audio::Error> {
    let sample = unmix::audio::read(Path::new(SAMPLE))?;
    let mix = &sample.samples / sample.samples.std(0.0);
    let brief = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(300));
    let mut criterion = brief.measurement_time(Duration::from_secs(1)).configure_from_args();
    unmix::dispatch!(simd => {
        stages(simd, &mut criterion, &mix, sample.rate);
        kernels(simd, &mut criterion, &mix, sample.rate);
    });
    criterion.final_summary();
    Ok(())
}
