//! Checks a device: every family of ops against plain `f64` loops that share no code with the
//! kernels. The library's own tests run this same table. It needs the cargo feature `selftest`.

mod array;
mod elementwise;
mod matmul;
mod reduce;
mod shape;
mod trial;

#[cfg(test)]
pub(crate) use self::trial::Random;
pub(crate) use self::trial::Trial;
use crate::{DType, Device, ErrorKind, Result};

type Check = Box<dyn Fn(&mut Trial) -> Result<()> + Send + Sync>;

/// One named check.
pub struct Case {
    name: String,
    check: Check,
}

impl Case {
    /// The family, the op, and what is particular to the case.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Runs the check, and tells whether it could: not if it needs a dtype that the device lacks.
    /// The error tells the first element that is wrong.
    pub fn run(&self, device: &Device) -> Result<bool> {
        let lacks_a_dtype = device.info().dtypes.len() < DType::ALL.len();
        match (self.check)(&mut Trial::new(device, self.name.bytes().map(u64::from).sum())) {
            Err(error) if lacks_a_dtype && error.kind() == ErrorKind::Unsupported => Ok(false),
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
            self.0.push(Case {
                name: format!("{name} {dtype}"),
                check: Box::new(move |trial| check(trial, dtype)),
            });
        }
    }
}
