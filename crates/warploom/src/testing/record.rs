//! The sources of the kernels that the self-test's table runs.

use std::sync::OnceLock;

use super::{Mode, Tap, gpu_settings, is_slow, is_structural, widened};
use crate::backend::Source;
use crate::selftest::cases;
use crate::{DType, Device};

pub(crate) struct Recorded {
    /// The first case that needs it.
    pub(crate) case: String,
    pub(crate) source: Source,
}

/// Every kernel of the table; or, with `wide` indices, those of its structural cases.
pub(crate) fn recorded(wide: bool) -> &'static [Recorded] {
    static KERNELS: [OnceLock<Vec<Recorded>>; 2] = [OnceLock::new(), OnceLock::new()];
    KERNELS[usize::from(wide)].get_or_init(|| {
        let able = gpu_settings()
            .into_iter()
            .filter(|settings| settings.info.dtypes.contains(&DType::F64));
        let Some(settings) = able.min_by_key(is_slow) else { return Vec::new() };
        let (recorder, settings) = Tap::on(settings, Mode::default());
        let (device, mut kernels) =
            (Device::with(if wide { widened(settings) } else { settings }), Vec::new());
        for case in cases().iter().filter(|case| !wide || is_structural(case)) {
            case.run(&device)
                .unwrap_or_else(|error| panic!("{device:?}: {}: {error}", case.name()));
            kernels.extend(
                recorder
                    .sources
                    .lock()
                    .drain(..)
                    .map(|source| Recorded { case: case.name().into(), source }),
            );
        }
        kernels
    })
}
