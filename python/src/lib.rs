//! `_unmix.native`: the library for Python. It takes arrays of exactly the right type, and returns the fields of a
//! result as a dict. The package `unmix` converts, documents and warns; `_unmix/native.pyi` has the signatures.

mod call;
mod convert;
mod files;
mod matrices;
mod recordings;
mod stream;

use std::ffi::OsString;
use std::io::{self, Write};
use std::sync::Once;

use numpy::{PyArray1, PyArrayMethods};
use pyo3::prelude::*;
use unmix::command;

/// The binary's allocator, for the binary's speed. It serves this module alone, not Python.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs the command, and takes over Ctrl-C, SIGTERM and SIGHUP for the rest of the process.
#[pyfunction]
fn run_command(py: Python, arguments: Vec<OsString>) -> u8 {
    static SIGNALS: Once = Once::new();
    SIGNALS.call_once(command::exit_on_signals);
    let status = py.detach(|| command::run(arguments));
    // Python does not know of Rust's buffer.
    let _ = io::stdout().flush();
    status
}

/// The `numpy` crate sets itself up at its first array, and panics if Ctrl-C arrives then. So the package has that done
/// on import. The command does not, as it starts without NumPy.
#[pyfunction]
fn prepare_arrays(py: Python<'_>) -> PyResult<()> {
    PyArray1::<f32>::zeros(py, 1, false).try_readonly()?;
    Ok(())
}

#[pymodule]
mod native {
    #[pymodule_export]
    use super::{
        files::{read, write},
        matrices::{complex_ica, evaluate, restricted_pca, separate_stft},
        prepare_arrays,
        recordings::{debleed, dereverberate, inspect, separate},
        run_command,
        stream::Stream,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
