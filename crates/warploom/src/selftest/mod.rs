//! Checks a device: every family of ops against plain `f64` loops that share no code with the
//! kernels. The library's own tests run this same table. It needs the cargo feature `selftest`.

mod array;
mod attention;
mod conv;
mod elementwise;
mod image;
mod kernel;
mod matmul;
mod reduce;
mod shape;
mod stats;
mod trial;

use warploom_wgsl::Feature;

pub(crate) use self::trial::Trial;
#[cfg(test)]
pub(crate) use self::{
    array::Array,
    attention::attended,
    conv::{Moves, greatest},
    image::plain,
    stats::plain as plain_stats,
    trial::Random,
};
use crate::{DType, Device, ErrorKind, Result};

type Check = Box<dyn Fn(&mut Trial) -> Result<()> + Send + Sync>;

/// One named check.
pub struct Case {
    name: String,
    check: Check,
}

impl std::fmt::Debug for Case {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Case({})", self.name)
    }
}

impl Case {
    /// The family, the op, and what is particular to the case.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Runs the check, and tells whether it could: not if it needs a dtype or subgroups, and the
    /// device lacks them.
    /// The error tells the first element that is wrong.
    pub fn run(&self, device: &Device) -> Result<bool> {
        let lacks_subgroups = !device.engine().settings.has(Feature::SubgroupBarrier);
        let may_lack = device.info().dtypes.len() < DType::ALL.len()
            || (lacks_subgroups && self.name.contains("subgroups"));
        match (self.check)(&mut Trial::new(device, self.name.bytes().map(u64::from).sum())) {
            Err(error) if may_lack && error.kind() == ErrorKind::Unsupported => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }
}

/// All of the cases.
pub fn cases() -> Vec<Case> {
    let mut table = Table(Vec::new());
    elementwise::cases(&mut table);
    shape::cases(&mut table);
    reduce::cases(&mut table);
    matmul::cases(&mut table);
    attention::cases(&mut table);
    conv::cases(&mut table);
    image::cases(&mut table);
    stats::cases(&mut table);
    kernel::cases(&mut table);
    table.0
}

struct Table(Vec<Case>);

impl Table {
    /// Adds a case for each of `dtypes`.
    fn add(
        &mut self,
        name: &str,
        dtypes: &[DType],
        check: impl Fn(&mut Trial, DType) -> Result<()> + Clone + Send + Sync + 'static,
    ) {
        for &dtype in dtypes {
            let check = check.clone();
            self.one(&format!("{name} {dtype}"), move |trial| check(trial, dtype));
        }
    }

    fn one(
        &mut self,
        name: &str,
        check: impl Fn(&mut Trial) -> Result<()> + Send + Sync + 'static,
    ) {
        self.0.push(Case { name: name.into(), check: Box::new(check) });
    }
}
