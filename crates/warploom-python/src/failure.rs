//! The library's errors, as Python's exceptions.

use pyo3::exceptions::{
    PyIndexError, PyMemoryError, PyOSError, PyRuntimeError, PyTimeoutError, PyTypeError,
    PyValueError,
};
use pyo3::prelude::*;
use warploom::ErrorKind;

pyo3::import_exception!(warploom._errors, UnsupportedError);

pub(crate) type Result<T> = std::result::Result<T, Failure>;

pub(crate) struct Failure(PyErr);

impl Failure {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message: String = message.into();
        Self(match kind {
            ErrorKind::Shape | ErrorKind::Argument | ErrorKind::Source | ErrorKind::Format => {
                PyValueError::new_err(message)
            }
            ErrorKind::Index => PyIndexError::new_err(message),
            ErrorKind::DType => PyTypeError::new_err(message),
            ErrorKind::Unsupported => UnsupportedError::new_err(message),
            ErrorKind::OutOfMemory => PyMemoryError::new_err(message),
            ErrorKind::Timeout => PyTimeoutError::new_err(message),
            ErrorKind::Io => PyOSError::new_err(message),
            _ => PyRuntimeError::new_err(message),
        })
    }
}

/// Without the line of the call, which would be one of this crate's.
impl From<warploom::Error> for Failure {
    fn from(error: warploom::Error) -> Self {
        Self::new(error.kind(), error.message())
    }
}

impl From<warploom_expr::Error> for Failure {
    fn from(error: warploom_expr::Error) -> Self {
        Self::new(error.kind().unwrap_or(ErrorKind::Argument), error.to_string())
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        failure.0
    }
}

/// A [`Failure`] of the named [`ErrorKind`], with a formatted message.
macro_rules! failure {
    ($kind:ident, $($message:tt)+) => {
        $crate::failure::Failure::new(warploom::ErrorKind::$kind, format!($($message)+))
    };
}
pub(crate) use failure;
