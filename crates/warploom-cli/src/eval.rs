//! `warploom eval`

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use warploom::io::{self, Format};
use warploom::{DType, Device, Driver};
use warploom_expr::{Expression, Inputs};

use crate::{Failure, Outcome, open};

#[derive(clap::Args)]
pub struct Options {
    /// An expression in Python's syntax; --help lists the functions
    #[arg(allow_hyphen_values = true)]
    expression: String,

    /// An input: an .npy, .npz or .safetensors file
    #[arg(value_name = "NAME=FILE", value_parser = binding)]
    inputs: Vec<(String, PathBuf)>,

    /// Write the result to an .npy, .npz or .safetensors file, instead of printing it
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,

    /// First show what is fused, the kernels chosen and their source
    #[arg(long)]
    explain: bool,
}

pub fn function_list() -> String {
    warploom_expr::signatures()
        .fold("Functions:".into(), |list, signature| format!("{list}\n  {signature}"))
}

fn binding(text: &str) -> Result<(String, PathBuf), String> {
    match text.split_once('=') {
        Some((name, file)) if warploom_expr::is_name(name) => Ok((name.into(), file.into())),
        Some((name, _)) => Err(format!("{name:?} cannot be a name in an expression")),
        None => Err(format!("an input needs a name, as in x={text}")),
    }
}

pub fn run(options: &Options, device: &str, out: &mut impl Write) -> Outcome {
    let usage = |error: &dyn std::fmt::Display| Failure::Usage(error.to_string());
    let expression = Expression::parse(&options.expression).map_err(|error| usage(&error))?;
    let format =
        options.output.as_ref().map(Format::for_path).transpose().map_err(|error| usage(&error))?;

    // Files are read before the device is chosen, since their dtypes may decide it.
    let (host, mut inputs) = (Device::cpu(), Inputs::new());
    for (name, file) in &options.inputs {
        if inputs.insert(name.clone(), io::read_all(file, &host)?).is_some() {
            return Err(Failure::Usage(format!("the input {name} is given twice")));
        }
    }
    let dtypes: Vec<DType> = inputs.values().flatten().map(|(_, tensor)| tensor.dtype()).collect();
    let chosen = open(device, &dtypes)?;
    let device = if chosen.info().driver == Driver::Cpu { &host } else { &chosen };
    let opened = Instant::now();
    let result = expression.evaluate(&inputs, device)?;
    drop(inputs);

    if options.explain {
        chosen.passed_over().iter().try_for_each(|reason| writeln!(out, "passed over {reason}"))?;
        writeln!(out, "{}", result.explain()?)?;
    }
    match options.output.as_ref().zip(format) {
        Some((file, format)) => {
            io::write(file, &result)?;
            if format.stored(result.dtype()) != result.dtype() {
                let (own, stored) = (result.dtype(), format.stored(result.dtype()));
                eprintln!("note: {} holds {stored}, since its format has no {own}", file.display());
            }
        }
        None => {
            result.eval()?;
            device.synchronize()?;
            writeln!(out, "shape {:?}, {}\n{result}", result.shape(), result.dtype())?;
        }
    }
    if options.explain {
        let kernels = device.kernel_stats();
        let (launches, compiled, loaded) = (kernels.launches, kernels.compiled, kernels.loaded);
        writeln!(
            out,
            "\nlaunches: {launches}, kernels compiled: {compiled}, loaded from the disk cache: {loaded}"
        )?;
        let (total, compiling) = (opened.elapsed(), kernels.compile_time);
        writeln!(out, "{total:.1?} since the device opened, {compiling:.1?} of it for kernels")?;
    }
    Ok(())
}
