//! An expression with its input files, as `eval` and `tune --eval` take them.

use std::path::PathBuf;

use warploom::{DType, Device, Driver, Tensor, io};
use warploom_expr::{Expression, Inputs};

use crate::{Failure, Opened, Outcome, open};

pub fn binding(text: &str) -> Result<(String, PathBuf), String> {
    match text.split_once('=') {
        Some((name, file)) if warploom_expr::is_name(name) => Ok((name.into(), file.into())),
        Some((name, _)) => Err(format!("{name:?} cannot be a name in an expression")),
        None => Err(format!("an input needs a name, as in x={text}")),
    }
}

pub struct Workload {
    expression: Expression,
    inputs: Inputs,
    host: Device,
    pub chosen: Opened,
}

impl Workload {
    pub fn load(expression: &str, files: &[(String, PathBuf)], device: &str) -> Outcome<Self> {
        let expression = Expression::parse(expression).map_err(Failure::usage)?;
        // Files are read before the device is chosen, since their dtypes may decide it.
        let (host, mut inputs) = (Device::cpu(), Inputs::new());
        for (name, file) in files {
            if inputs.insert(name.clone(), io::read_all(file, &host)?).is_some() {
                return Err(Failure::Usage(format!("the input {name} is given twice")));
            }
        }
        let dtypes: Vec<DType> =
            inputs.values().flatten().map(|(_, tensor)| tensor.dtype()).collect();
        Ok(Self { expression, inputs, host, chosen: open(device, &dtypes)? })
    }

    /// On the CPU, the inputs are used where they are.
    pub fn device(&self) -> &Device {
        if self.chosen.info().driver == Driver::Cpu { &self.host } else { &self.chosen }
    }

    /// The result, which may still be pending.
    pub fn evaluate(&self) -> Outcome<Tensor> {
        Ok(self.expression.evaluate(&self.inputs, self.device())?)
    }

    /// Frees the host's copies of the inputs.
    pub fn release(&mut self) {
        self.inputs.clear();
    }
}
