//! The calls that take a recording as (channels, samples).

use numpy::{IntoPyArray, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use unmix::recording::Separator;
use unmix::{DebleedOptions, Dry, Layout, Method, Options, Score, Turn, Warning};

use crate::call;
use crate::convert::{Named, Whole, as_json, fields, refusal};

/// The speaker, the start and the end of each turn.
type Turns = Vec<(Whole<usize>, f64, f64)>;

#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
pub fn separate<'py>(
    mix: PyReadonlyArray2<'py, f32>,
    rate: Whole<u32>,
    sources: Option<Whole<usize>>,
    method: Named<Method>,
    score: Named<Score>,
    dereverb: bool,
    reference_microphone: Option<Whole<usize>>,
    images: bool,
    window_ms: Option<f32>,
    layout: Option<Named<Layout>>,
    turns: Option<Turns>,
    threads: Option<Whole<usize>>,
    progress: Option<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyDict>> {
    let py = mix.py();
    let samples = mix.as_array();
    let options = Options {
        sources: sources.map(|sources| sources.0),
        method: method.0,
        score: score.0,
        dereverb,
        reference_microphone: reference_microphone.map(|microphone| microphone.0),
        images,
        window_ms,
        layout: layout.map(|layout| layout.0),
        turns: turns.map(from_tuples),
    };
    let separation = call::run(py, threads, progress, |caller| {
        Separator::new(&mut caller.recording(samples, rate.0), &options, &|share| caller.tell(share))
            .and_then(Separator::into_separation)
            .map_err(refusal)
    })?;
    fields!(py, {
        tracks: separation.tracks.into_pyarray(py),
        residual: separation.residual.map(|residual| residual.into_pyarray(py)),
        images: separation.images.map(|images| images.into_pyarray(py)),
        turns: tuples(&separation.turns),
        microphones: separation.summary.microphones,
        window_ms: separation.summary.window_ms,
        decisions: as_json(py, &separation.summary.decisions)?,
        warnings: messages(&separation.summary.warnings),
    })
}

#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
pub fn debleed<'py>(
    mix: PyReadonlyArray2<'py, f32>,
    rate: Whole<u32>,
    strength_db: Option<f32>,
    together: Vec<Vec<Whole<usize>>>,
    removed: bool,
    turns: Option<Turns>,
    threads: Option<Whole<usize>>,
    progress: Option<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyDict>> {
    let py = mix.py();
    let samples = mix.as_array();
    let together = together.iter().map(|group| group.iter().map(|microphone| microphone.0).collect()).collect();
    let options = DebleedOptions { strength_db, together, removed, turns: turns.map(from_tuples) };
    let debled = call::run(py, threads, progress, |caller| {
        Separator::debleeding(&mut caller.recording(samples, rate.0), &options, &|share| caller.tell(share))
            .and_then(Separator::into_debled)
            .map_err(refusal)
    })?;
    fields!(py, {
        tracks: debled.tracks.into_pyarray(py),
        removed: debled.removed.map(|removed| removed.into_pyarray(py)),
        turns: tuples(&debled.turns),
        speakers: debled.summary.speakers,
        warnings: messages(&debled.summary.warnings),
    })
}

#[pyfunction]
pub fn dereverberate<'py>(
    mix: PyReadonlyArray2<'py, f32>,
    rate: Whole<u32>,
    threads: Option<Whole<usize>>,
    progress: Option<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyDict>> {
    let py = mix.py();
    let samples = mix.as_array();
    let dry = call::run(py, threads, progress, |caller| {
        Dry::of(&mut caller.recording(samples, rate.0), &|share| caller.tell(share)).map_err(refusal)
    })?;
    fields!(py, { tracks: dry.tracks.into_pyarray(py), warnings: messages(&dry.warnings) })
}

#[pyfunction]
pub fn inspect<'py>(
    mix: PyReadonlyArray2<'py, f32>,
    rate: Whole<u32>,
    threads: Option<Whole<usize>>,
) -> PyResult<Bound<'py, PyAny>> {
    let samples = mix.as_array();
    let inspection = call::run(mix.py(), threads, None, |caller| {
        unmix::inspect(&mut caller.recording(samples, rate.0)).map_err(refusal)
    })?;
    as_json(mix.py(), &inspection)
}

fn from_tuples(turns: Turns) -> Vec<Turn> {
    turns.into_iter().map(|(speaker, start, end)| Turn::new(speaker.0, start, end)).collect()
}

fn tuples(turns: &[Turn]) -> Vec<(usize, f64, f64)> {
    turns.iter().map(|turn| (turn.track, turn.start, turn.end)).collect()
}

fn messages(warnings: &[Warning]) -> Vec<String> {
    warnings.iter().map(Warning::to_string).collect()
}
