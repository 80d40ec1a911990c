//! The sources of the kernels that the self-test's table runs.

use std::sync::OnceLock;

use super::{Mode, Tap, gpu_settings, is_affordable, is_slow, is_structural, widened};
use crate::backend::{Cooperative, Limits, Source};
use crate::graph::Settings;
use crate::selftest::cases;
use crate::{DType, Device};

pub(crate) struct Recorded {
    /// The first case that needs it.
    pub(crate) case: String,
    pub(crate) source: Source,
}

/// Every kernel of the table; or, with `wide` indices, those of the structural cases that Turing's test takes.
pub(crate) fn recorded(wide: bool) -> &'static [Recorded] {
    static KERNELS: [OnceLock<Vec<Recorded>>; 2] = [OnceLock::new(), OnceLock::new()];
    KERNELS[usize::from(wide)].get_or_init(|| {
        let able = gpu_settings()
            .into_iter()
            .filter(|settings| settings.info.dtypes.contains(&DType::F64));
        let Some(settings) = able.min_by_key(is_slow) else { return Vec::new() };
        // Matrix units differ too much for one source to suit every compiler.
        let limits = Limits { cooperative: None, tensor_cores: None, ..settings.limits };
        let (recorder, settings) = Tap::on(Settings { limits, ..settings }, Mode::default());
        let (device, mut kernels) =
            (Device::with(if wide { widened(settings) } else { settings }), Vec::new());
        for case in cases()
            .iter()
            .filter(|case| !wide || (is_structural(case) && is_affordable(case.name(), 75)))
        {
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

/// The cooperative kernels as a device with such units would get them: matmul in either order, and attention.
pub(crate) fn cooperative(side: usize, subgroup: usize) -> Vec<Recorded> {
    let limits = Limits {
        cooperative: Some(Cooperative { side, subgroup, is_proven: true }),
        ..Limits::POINTERS
    };
    let device = Device::with(Settings { limits, ..Settings::cpu() });
    let x = device.empty([2048, 2048], DType::F16).unwrap();
    let heads = x.reshape([-1, 1024, 64]).unwrap();
    let results = [x.matmul(x.t()), x.t().matmul(&x), heads.attention(&heads, &heads, ())]
        .map(Result::unwrap);
    let sources = results.iter().flat_map(|result| device.engine().sources(&result.view.node));
    let recorded = |source: Source| {
        assert!(source.name.ends_with("cooperative"));
        Recorded { case: "kernel/cooperative".into(), source }
    };
    sources.map(recorded).collect()
}
