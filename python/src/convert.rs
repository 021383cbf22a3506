//! Arguments and errors, between Python's types and the library's.

use std::fmt::Display;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::{DeserializeOwned, IntoDeserializer, value};

/// A dict of a result's fields.
macro_rules! fields {
    ($py:expr, { $($name:ident: $value:expr),* $(,)? }) => {{
        let fields = pyo3::types::PyDict::new($py);
        $(fields.set_item(stringify!($name), $value)?;)*
        Ok(fields)
    }};
}
pub(crate) use fields;

/// A refusal of the library's, with its message.
pub fn refusal(error: impl Display) -> PyErr {
    PyValueError::new_err(error.to_string())
}

/// A value as the dicts and lists of the command's JSON.
pub fn as_json<'py>(py: Python<'py>, value: &impl Serialize) -> PyResult<Bound<'py, PyAny>> {
    py.import("json")?.call_method1("loads", (serde_json::to_string(value).map_err(refusal)?,))
}

/// A count, an index or a rate. A whole float such as `16e3` is taken, and a negative number is a `ValueError`.
#[derive(Clone, Copy)]
pub struct Whole<T>(pub T);

impl<T: TryFrom<u32>> FromPyObject<'_, '_> for Whole<T> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let number: f64 = object.extract()?;
        let whole = Some(number as u32).filter(|&whole| f64::from(whole) == number);
        let whole = whole.and_then(|whole| T::try_from(whole).ok()).map(Self);
        whole.ok_or_else(|| refusal(format!("expected a whole number from 0 to {}, and got {number}", u32::MAX)))
    }
}

/// One of an enum's values, by the name that the command gives it.
pub struct Named<T>(pub T);

impl<T: DeserializeOwned> FromPyObject<'_, '_> for Named<T> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let name: String = object.extract()?;
        T::deserialize(name.into_deserializer()).map(Self).map_err(|error: value::Error| refusal(error))
    }
}
