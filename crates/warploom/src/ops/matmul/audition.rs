//! Whether the cooperative kernels may run on a device.

use crate::backend::{Cooperative, Limits};
use crate::device::Device;
use crate::dtype::DType;
use crate::error::Result;
use crate::graph::Settings;

impl Device {
    /// With a driver that they are not known to be right with, matmul's must first match the portable kernel, once.
    pub(crate) fn cooperates(&self) -> bool {
        let settings = &self.engine().settings;
        let Some(units) = settings.limits.cooperative else { return false };
        let audition = || {
            let verdict = matches_portable(settings, units);
            if !matches!(verdict, Ok(true)) {
                tracing::warn!(
                    device = settings.info.id(),
                    ?verdict,
                    "the matrix units are left unused"
                );
            }
            verdict.unwrap_or(false)
        };
        units.is_proven || *self.0.cooperates.get_or_init(audition)
    }
}

/// Small integers make every sum exact.
fn matches_portable(settings: &Settings, units: Cooperative) -> Result<bool> {
    const SHAPES: [[usize; 2]; 2] = [[150, 139], [139, 170]];
    let products = |cooperative| {
        let limits = Limits { cooperative, ..settings.limits };
        let twin = Device::try_with(Settings { limits, ..settings.twin() })?;
        let integers = |seed: usize| {
            let values = twin
                .rand(SHAPES[seed], seed)?
                .try_mul(7)?
                .floor()?
                .try_sub(3)?
                .astype(DType::F16)?;
            values.eval().map(|()| values)
        };
        // Between them, the two read each operand in both orders.
        let (a, b) = (integers(0)?, integers(1)?);
        Ok::<_, crate::error::Error>([a.matmul(&b)?.to_bytes()?, b.t().matmul(a.t())?.to_bytes()?])
    };
    Ok(products(Some(Cooperative { is_proven: true, ..units }))? == products(None)?)
}
