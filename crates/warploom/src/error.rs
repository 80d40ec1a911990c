//! The one error type.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

/// The result of anything that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. Its message says what was asked, what was wrong and, where it can, what to do.
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    message: Arc<str>,
    /// The call whose work failed, when that was after it returned.
    caller: Option<&'static Location<'static>>,
}

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Shapes or axes do not fit the op.
    Shape,
    /// An index is out of range.
    Index,
    /// The op does not take this dtype.
    DType,
    /// An option or a name is invalid, or operands are on different devices.
    Argument,
    /// The device cannot do this.
    Unsupported,
    /// The driver or the device is missing.
    Unavailable,
    /// The device has too little free memory, or has reached its limit. It remains usable.
    OutOfMemory,
    /// A kernel's source, or an expression for [`Tensor::map`](crate::Tensor::map), is invalid.
    Source,
    /// The driver or its compiler failed.
    Driver,
    /// The time allowed for a wait ran out. The work goes on.
    Timeout,
    /// A job of a [`StreamPool`](crate::StreamPool) panicked.
    Panicked,
    /// A file cannot be read or written.
    Io,
    /// A file's content is invalid.
    Format,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into().into(), caller: None }
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The message alone. `Display` adds the line of the call, for work that failed after it.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The same error, said of `subject`: an op, a driver or a file.
    pub(crate) fn of(self, subject: impl fmt::Display) -> Self {
        Self { message: format!("{subject}: {}", self.message).into(), ..self }
    }

    pub(crate) fn called_at(self, caller: &'static Location<'static>) -> Self {
        Self { caller: Some(caller), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.caller.map_or(Ok(()), |caller| write!(f, " (called at {caller})"))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} ({:?})", self.kind())
    }
}

impl std::error::Error for Error {}

/// Not a `From`, which would make that crate's type a part of our API.
pub(crate) fn from_wgsl(error: warploom_wgsl::Error) -> Error {
    let kind = match error.kind {
        warploom_wgsl::ErrorKind::Invalid => ErrorKind::Source,
        warploom_wgsl::ErrorKind::Unsupported => ErrorKind::Unsupported,
    };
    Error::new(kind, error.to_string())
}

/// An [`Error`] of the named kind, with a formatted message.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::error::Error::new($crate::error::ErrorKind::$kind, format!($($message)+))
    };
}

/// Returns an [`error!`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::error!($($error)+));
        }
    };
}

pub(crate) use {ensure, error};

/// A byte count as people read it.
pub(crate) struct Bytes(pub(crate) usize);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.max(1).ilog2() / 10 {
            0 => write!(f, "{} bytes", self.0),
            power => {
                let unit = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power as usize - 1];
                write!(f, "{:.1} {unit}", self.0 as f64 / 1024f64.powi(power as i32))
            }
        }
    }
}
