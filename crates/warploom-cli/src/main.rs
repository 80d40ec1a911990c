//! The `warploom` program. Results go to standard output, and all else to standard error.

mod bench;
mod cache;
mod devices;
mod eval;
mod report;
mod selftest;
mod soak;
mod tables;
mod tune;
mod workload;

use std::error::Error;
use std::io::{self, Write};
use std::ops::Deref;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use warploom::{Config, Device, ErrorKind};

/// Fused tensor expressions on any GPU, or the CPU.
#[derive(Parser)]
#[command(name = "warploom", version)]
struct Cli {
    /// auto, cpu, cuda, hip, metal, vulkan, dx12 or opencl, with an optional :N [default: WARPLOOM_DEVICE, or auto]
    #[arg(long, short, global = true)]
    device: Option<String>,

    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List each card with its drivers and their capabilities, and each missing driver with the reason
    Devices(devices::Options),
    /// Evaluate an expression, such as 'softmax(x @ w + 1)'
    #[command(after_long_help = eval::function_list())]
    Eval(eval::Options),
    /// Check every family of ops on the device against a plain reference
    Selftest(selftest::Options),
    /// Time the benchmark cases
    Bench(bench::Options),
    /// Find the fastest kernels for the benchmark cases or for an expression, and save them
    Tune(tune::Options),
    /// Show or clear the compiled kernels on disk, and export or import what tune has found
    Cache {
        #[command(subcommand)]
        action: cache::Action,
    },
}

/// Why a command ended badly.
enum Failure {
    /// The command line is wrong.
    Usage(String),
    Work(Box<dyn Error>),
}

impl<E: Error + 'static> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Work(Box::new(error))
    }
}

impl Failure {
    fn usage(error: impl ToString) -> Self {
        Self::Usage(error.to_string())
    }

    fn cause<E: Error + 'static>(&self) -> Option<&E> {
        if let Self::Work(error) = self { error.downcast_ref() } else { None }
    }

    fn message(&self) -> String {
        match (self, self.cause::<warploom::Error>()) {
            // The line of the call would be one of this program's.
            (_, Some(error)) => error.message().to_owned(),
            (Self::Usage(message), _) => message.clone(),
            (Self::Work(error), _) => error.to_string(),
        }
    }

    fn is_out_of_memory(&self) -> bool {
        let kind = self.cause().map(warploom::Error::kind);
        kind.or(self.cause().and_then(warploom_expr::Error::kind)) == Some(ErrorKind::OutOfMemory)
    }
}

type Outcome<T = ()> = Result<T, Failure>;

/// A device whose notices are printed when the command is done with it.
struct Opened(Device);

impl Deref for Opened {
    type Target = Device;

    fn deref(&self) -> &Device {
        &self.0
    }
}

impl Drop for Opened {
    fn drop(&mut self) {
        self.tell_notices();
    }
}

impl Opened {
    fn tell_notices(&self) {
        self.take_notices()
            .iter()
            .for_each(|notice| eprintln!("note: {}", tables::flagged(notice.message())));
    }
}

fn open(name: &str, config: Config) -> Outcome<Opened> {
    let opened = Device::open_with(if name.is_empty() { "auto" } else { name }, config);
    opened.map(Opened).map_err(|error| match error.kind() {
        ErrorKind::Argument => Failure::usage(error),
        _ => error.into(),
    })
}

fn run(command: Command, named: Option<String>, out: &mut impl Write) -> Outcome {
    let device =
        named.clone().or_else(|| std::env::var("WARPLOOM_DEVICE").ok()).unwrap_or_default();
    match command {
        Command::Devices(options) => devices::run(&options, named.as_deref(), out),
        Command::Eval(options) => eval::run(&options, &device, out),
        Command::Selftest(options) => selftest::run(&options, &device, out),
        Command::Bench(options) => bench::run(&options, &device, out),
        Command::Tune(options) => tune::run(&options, &device, out),
        Command::Cache { action } if named.is_none() => cache::run(&action, out),
        Command::Cache { .. } => {
            Err(Failure::usage("all devices share the cache; leave out --device"))
        }
    }
}

fn main() -> ExitCode {
    let (Cli { device, command }, out) = (Cli::parse(), &mut io::stdout().lock());
    let outcome = run(command, device, out);
    let Err(failure) = outcome.and_then(|()| Ok(out.flush()?)) else { return ExitCode::SUCCESS };
    // The reader of a pipe, such as `head`, has all that it wants.
    if failure.cause().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    eprintln!("error: {}", failure.message());
    ExitCode::from(if matches!(failure, Failure::Usage(_)) { 2 } else { 1 })
}
