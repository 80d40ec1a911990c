//! `warploom eval`

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use warploom::io::Format;

use crate::workload::{Workload, binding, bytes};
use crate::{Failure, Outcome, report, tables};

#[derive(clap::Args)]
pub struct Options {
    /// An expression in Python's syntax; --help lists the functions
    #[arg(allow_hyphen_values = true)]
    expression: String,

    /// An input: an .npy, .npz or .safetensors file, a PNG, JPEG or TIFF image, or a table
    #[arg(value_name = "NAME=FILE", value_parser = binding)]
    inputs: Vec<(String, PathBuf)>,

    /// Write the result to an .npy, .npz, .safetensors, .png, .tif, .csv or .tsv file, instead of printing it
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,

    /// The most of the device's memory to use, such as 512M. A larger image goes through local filters in tiles
    #[arg(long, value_name = "BYTES", value_parser = bytes)]
    memory_limit: Option<usize>,

    /// First show what is fused, the kernels chosen and their source
    #[arg(long)]
    explain: bool,

    #[command(flatten)]
    report: report::Options,

    #[command(flatten)]
    tables: tables::Options,
}

pub fn function_list() -> String {
    warploom_expr::functions()
        .map(warploom_expr::Function::signature)
        .fold("Functions:".into(), |list, signature| format!("{list}\n  {signature}"))
}

pub fn run(options: &Options, device: &str, out: &mut impl Write) -> Outcome {
    let format =
        options.output.as_ref().map(Format::for_path).transpose().map_err(Failure::usage)?;
    options.report.check(options.output.iter().chain(options.inputs.iter().map(|it| &it.1)))?;
    let mut workload = Workload::load(
        &options.expression,
        &options.inputs,
        &options.tables,
        device,
        options.memory_limit,
    )?;
    evaluate(options, &mut workload, format, out).inspect_err(|failure| {
        if let Some(obstacle) = workload.obstacle.as_ref().filter(|_| failure.is_out_of_memory()) {
            eprintln!(
                "note: the work cannot go in tiles: {}",
                obstacle.trim_start_matches("tiles: ")
            );
        }
    })
}

fn evaluate(
    options: &Options,
    workload: &mut Workload,
    format: Option<Format>,
    out: &mut impl Write,
) -> Outcome {
    let report = options.report.start(workload.device())?;
    let opened = Instant::now();
    let (named, tiles) = match workload.evaluate_in_tiles()? {
        Some((result, tiles)) => (result, Some(tiles)),
        None => (workload.evaluate()?, None),
    };
    workload.release();
    let (result, device, chosen) = (named.values(), workload.device(), &workload.chosen);

    if options.explain {
        chosen.passed_over().iter().try_for_each(|reason| writeln!(out, "passed over {reason}"))?;
        match tiles {
            Some(tiles) => writeln!(out, "{}: streamed in {tiles} tiles", device.info().id())?,
            None => writeln!(out, "{}", result.explain()?)?,
        }
    }
    match options.output.as_ref().zip(format) {
        Some((file, format)) => {
            named.write(file)?;
            if format.stored(result.dtype()) != result.dtype() {
                let (own, stored) = (result.dtype(), format.stored(result.dtype()));
                eprintln!("note: {} holds {stored}, since its format has no {own}", file.display());
            }
        }
        None => result.eval().and_then(|()| device.synchronize())?,
    }
    let (total, kernels) = (opened.elapsed(), device.kernel_stats());
    // Printing takes kernels of its own, which are no part of the expression.
    let table = report.map(report::Report::finish).transpose()?.flatten();
    if options.output.is_none() {
        writeln!(out, "shape {:?}, {}\n{named}", result.shape(), result.dtype())?;
    }
    if options.explain {
        let (launches, compiled, loaded) = (kernels.launches, kernels.compiled, kernels.loaded);
        writeln!(
            out,
            "\nlaunches: {launches}, kernels compiled: {compiled}, loaded from the disk cache: {loaded}"
        )?;
        let compiling = kernels.compile_time;
        writeln!(out, "{total:.1?} since the device opened, {compiling:.1?} of it for kernels")?;
    }
    if let Some(table) = table {
        writeln!(
            out,
            "{}{table}",
            if options.output.is_none() || options.explain { "\n" } else { "" }
        )?;
    }
    Ok(())
}
