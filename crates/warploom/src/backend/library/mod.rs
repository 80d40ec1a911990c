//! Vendors' C libraries, declared here and loaded at run time.

#[cfg(test)]
pub(super) mod tests;

use std::ffi::{c_int, c_void};

/// A context, a stream, an event, a module, a function, a program or a graph.
pub(super) type Object = *mut c_void;

/// A number and not an enum, since each version of a library adds to them.
pub(super) type Status = c_int;

/// A struct of a library's functions, each under its name in C, with the oldest release that has them all. They
/// return a [`Status`] unless they say otherwise.
macro_rules! library {
    (
        $(#[$doc:meta])* $name:ident since $oldest:literal {
            $($function:ident($($parameter:ty),*) $(-> $result:ty)?;)*
        }
    ) => {
        $(#[$doc])*
        #[allow(non_snake_case)]
        pub(super) struct $name {
            $(pub(super) $function: unsafe extern "C" fn($($parameter),*) -> library!(@result $($result)?),)*
        }

        impl $name {
            /// The library is never unloaded.
            pub(super) fn load(path: &std::path::Path) -> $crate::error::Result<Self> {
                use $crate::error::error;
                // SAFETY: the vendors' libraries have sound initialisers, and each symbol is given the type
                // that its header declares.
                unsafe {
                    let library = libloading::Library::new(path).map_err(|e| error!(Unavailable, "{e}"))?;
                    let library = std::mem::ManuallyDrop::new(library);
                    let lacks = |name| error!(Unavailable, "it lacks {name}, and so is older than {}", $oldest);
                    Ok(Self { $($function: *library.get(stringify!($function)).map_err(|_| lacks(stringify!($function)))?,)* })
                }
            }

            /// Each function, with the shape of its result and then of each parameter.
            #[cfg(test)]
            pub(super) fn declarations() -> Vec<(&'static str, String)> {
                use $crate::backend::library::tests::Shape;
                vec![$((stringify!($function), [<library!(@result $($result)?)>::shape(), $(<$parameter>::shape()),*].join(" ")),)*]
            }
        }
    };
    (@result) => { $crate::backend::library::Status };
    (@result $result:ty) => { $result };
}

pub(super) use library;
