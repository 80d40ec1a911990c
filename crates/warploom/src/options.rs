//! What all options have in common.

/// Has options convert from a reference to themselves and, given `()`, from that as their defaults.
macro_rules! conversions {
    ($Options:ty $(, $unit:ty)?) => {
        impl From<&$Options> for $Options {
            fn from(options: &Self) -> Self {
                options.clone()
            }
        }

        $(impl From<$unit> for $Options {
            fn from((): $unit) -> Self {
                Self::default()
            }
        })?
    };
}

pub(crate) use conversions;
