//! Live input.

use std::sync::{Mutex, PoisonError};

use numpy::{IntoPyArray, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use unmix::{Event, EventKind, StreamOptions, Streamed};

use crate::call;
use crate::convert::{Whole, fields, refusal};

const FINISHED: &str = "the stream has been finished";

/// The mutex only makes it `Sync`. PyO3 refuses a second call while one is at work.
#[pyclass(module = "_unmix.native")]
pub struct Stream(Mutex<Option<unmix::Stream>>);

#[pymethods]
impl Stream {
    #[new]
    fn new(rate: Whole<u32>, channels: Whole<usize>, slots: Whole<usize>, delay_ms: Whole<u32>) -> PyResult<Self> {
        let options = StreamOptions { slots: slots.0, delay_ms: delay_ms.0 };
        Ok(Self(Mutex::new(Some(unmix::Stream::new(rate.0, channels.0, &options).map_err(refusal)?))))
    }

    fn delay(&mut self) -> PyResult<usize> {
        Ok(self.running()?.delay())
    }

    fn hurry(&mut self, is_hurried: bool) -> PyResult<()> {
        self.running().map(|stream| stream.hurry(is_hurried))
    }

    fn push<'py>(
        &mut self,
        block: PyReadonlyArray2<'py, f32>,
        threads: Option<Whole<usize>>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (stream, samples) = (self.running()?, block.as_array());
        as_fields(block.py(), call::run(block.py(), threads, None, |_| stream.push(samples).map_err(refusal))?)
    }

    fn finish<'py>(&mut self, py: Python<'py>, threads: Option<Whole<usize>>) -> PyResult<Bound<'py, PyDict>> {
        let stream = self.state().take().ok_or_else(|| refusal(FINISHED))?;
        as_fields(py, call::run(py, threads, None, |_| Ok(stream.finish()))?)
    }
}

impl Stream {
    fn state(&mut self) -> &mut Option<unmix::Stream> {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    fn running(&mut self) -> PyResult<&mut unmix::Stream> {
        self.state().as_mut().ok_or_else(|| refusal(FINISHED))
    }
}

fn as_fields(py: Python, streamed: Streamed) -> PyResult<Bound<PyDict>> {
    let tuple = |Event { seconds, kind, .. }: &Event| {
        let channel = if let EventKind::Warning(warning) = kind { warning.channel } else { None };
        (*seconds, kind.name(), kind.slot(), channel, kind.message())
    };
    fields!(py, {
        tracks: streamed.tracks.into_pyarray(py),
        events: streamed.events.iter().map(tuple).collect::<Vec<_>>(),
    })
}
