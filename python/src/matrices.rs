//! The calls on arrays that are no recording: spectra, one matrix, and tracks to score.

use numpy::ndarray::Axis;
use numpy::{Complex32, IntoPyArray, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use unmix::metrics::{self, Scorer, Scores};
use unmix::{Score, StftOptions, instantaneous};

use crate::call;
use crate::convert::{Named, Whole, fields, refusal};

/// The samples of each signal that are scored between two looks for an interruption.
const SCORED: usize = 1 << 20;

#[pyfunction]
pub fn separate_stft<'py>(
    x: PyReadonlyArray3<'py, Complex32>,
    rate: Whole<u32>,
    sources: Option<Whole<usize>>,
    score: Named<Score>,
    reference_microphone: Whole<usize>,
    overlap: f32,
    threads: Option<Whole<usize>>,
) -> PyResult<Bound<'py, PyDict>> {
    let py = x.py();
    let spectra = x.as_array();
    let options = StftOptions {
        sources: sources.map(|sources| sources.0),
        score: score.0,
        reference_microphone: reference_microphone.0,
        overlap,
    };
    let separated = call::run(py, threads, None, |_| unmix::separate_stft(spectra, rate.0, &options).map_err(refusal))?;
    fields!(py, { spectra: separated.spectra.into_pyarray(py), demixing: separated.demixing.into_pyarray(py) })
}

#[pyfunction]
pub fn restricted_pca<'py>(x: PyReadonlyArray2<'py, Complex32>) -> PyResult<Bound<'py, PyDict>> {
    let py = x.py();
    let samples = x.as_array();
    let pca = call::run(py, Some(Whole(1)), None, |_| instantaneous::restricted_pca(samples).map_err(refusal))?;
    fields!(py, {
        eigenvalues: pca.eigenvalues.into_pyarray(py),
        eigenvectors: pca.eigenvectors.into_pyarray(py),
        signal_dimension: pca.signal_dimension,
        noise_variance: pca.noise_variance,
    })
}

#[pyfunction]
pub fn complex_ica<'py>(
    x: PyReadonlyArray2<'py, Complex32>,
    sources: Whole<usize>,
    score: Named<Score>,
) -> PyResult<Bound<'py, PyDict>> {
    let py = x.py();
    let samples = x.as_array();
    let ica = call::run(py, Some(Whole(1)), None, |_| {
        instantaneous::complex_ica(samples, sources.0, score.0).map_err(refusal)
    })?;
    fields!(py, { demixing: ica.demixing.into_pyarray(py), mixing: ica.mixing.into_pyarray(py) })
}

#[pyfunction]
pub fn evaluate<'py>(
    references: PyReadonlyArray2<'py, f32>,
    tracks: PyReadonlyArray2<'py, f32>,
    threads: Option<Whole<usize>>,
) -> PyResult<Bound<'py, PyDict>> {
    let py = references.py();
    let references = references.as_array();
    let tracks = tracks.as_array();
    if tracks.ncols() != references.ncols() {
        return Err(refusal(metrics::Error::Shape {
            expected: (tracks.nrows(), references.ncols()),
            got: tracks.dim(),
        }));
    }
    let table = call::run(py, threads, None, |caller| {
        let mut scorer = Scorer::new(references.nrows(), tracks.nrows()).map_err(refusal)?;
        for (references, tracks) in
            references.axis_chunks_iter(Axis(1), SCORED).zip(tracks.axis_chunks_iter(Axis(1), SCORED))
        {
            caller.check()?;
            scorer.push(references, tracks).map_err(refusal)?;
        }
        scorer.finish().map_err(refusal)
    })?;
    let matching = metrics::best_matching(table.view());
    let matched = |score: fn(&Scores) -> f64| {
        let scores =
            table.outer_iter().zip(&matching).map(|(row, track)| track.map_or(f64::NAN, |track| score(&row[track])));
        scores.collect::<Vec<_>>().into_pyarray(py)
    };
    fields!(py, {
        sdr: matched(|scores| scores.sdr),
        sir: matched(|scores| scores.sir),
        sar: matched(|scores| scores.sar),
        si_sdr: matched(|scores| scores.si_sdr),
        matching: &matching,
    })
}
