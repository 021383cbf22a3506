//! Reading and writing audio files.

use std::io;
use std::path::{Path, PathBuf};

use numpy::ndarray::{Array2, Axis};
use numpy::{IntoPyArray, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use unmix::audio::{self, Cause, Format, Reader, Writer};

use crate::call;
use crate::convert::{Named, Whole, fields, refusal};

/// The samples of each channel that are read or written between two looks for an interruption.
const BLOCK: usize = 1 << 18;

#[pyfunction]
pub fn read(py: Python<'_>, path: PathBuf) -> PyResult<Bound<'_, PyDict>> {
    let (samples, reader) = call::run(py, Some(Whole(1)), None, |caller| {
        let mut reader = Reader::open(&path).map_err(os_error)?;
        let mut samples = Array2::zeros((reader.channels(), reader.length()));
        for mut block in samples.axis_chunks_iter_mut(Axis(1), BLOCK) {
            caller.check()?;
            block.assign(&reader.read(BLOCK).map_err(os_error)?);
        }
        Ok((samples, reader))
    })?;
    let warnings = reader.recovery().map(|recovery| format!("{}: {recovery}", path.display()));
    fields!(py, { samples: samples.into_pyarray(py), rate: reader.rate(), warnings: Vec::from_iter(warnings) })
}

/// Writes into `draft` what is to become `path`, and returns the number of samples that were clipped.
#[pyfunction]
pub fn write(
    draft: PathBuf,
    path: PathBuf,
    samples: PyReadonlyArray2<f32>,
    rate: Whole<u32>,
    format: Named<Format>,
) -> PyResult<u64> {
    let py = samples.py();
    let samples = samples.as_array();
    let failure = |error| write_error(&path, error);
    call::run(py, Some(Whole(1)), None, |caller| {
        let mut writer = Writer::create(&draft, samples.nrows(), rate.0, format.0, None).map_err(failure)?;
        for block in samples.axis_chunks_iter(Axis(1), BLOCK) {
            caller.check()?;
            writer.write(block).map_err(failure)?;
        }
        let clipped = writer.clipped();
        writer.finish().map_err(failure)?;
        Ok(clipped)
    })
}

/// An `OSError` with the library's message, of the subclass that the system's error has.
fn os_error(error: audio::Error) -> PyErr {
    let kind = if let Cause::Io(cause) = &error.cause { cause.kind() } else { io::ErrorKind::Other };
    io::Error::new(kind, error.to_string()).into()
}

/// An error under the file's final name: an `OSError` if it is the system's, and otherwise a `ValueError`.
fn write_error(path: &Path, mut error: audio::Error) -> PyErr {
    error.path = path.to_owned();
    if matches!(error.cause, Cause::Io(_)) { os_error(error) } else { refusal(error) }
}
