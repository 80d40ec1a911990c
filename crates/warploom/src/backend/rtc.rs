//! The run-time compilers of CUDA and HIP, which have one interface. Both work without a GPU.

use std::ffi::{CString, c_char, c_int};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

use warploom_wgsl::Dialect;

use super::library::{Object, Status};
use super::{Source, Unit};
use crate::error::{Result, ensure, error};

type Program = Object;
type Strings = *const *const c_char;

/// The two calls that fetch one of a program's outputs: its size, then its bytes.
type Output = (
    unsafe extern "C" fn(Program, *mut usize) -> Status,
    unsafe extern "C" fn(Program, *mut c_char) -> Status,
);

/// A compiler that is set for one architecture. Its library is never unloaded.
pub(crate) struct Compiler {
    pub(super) name: &'static str,
    pub(super) dialect: Dialect,
    pub(super) version: (i32, i32),
    pub(super) options: Vec<String>,
    pub(super) create: unsafe extern "C" fn(
        *mut Program,
        *const c_char,
        *const c_char,
        c_int,
        Strings,
        Strings,
    ) -> Status,
    pub(super) compile: unsafe extern "C" fn(Program, c_int, Strings) -> Status,
    pub(super) destroy: unsafe extern "C" fn(*mut Program) -> Status,
    pub(super) log: Output,
    pub(super) image: Output,
}

pub(super) fn c_string(text: &str) -> Result<CString> {
    CString::new(text)
        .map_err(|_| error!(Argument, "a source, a name or an option holds a zero byte"))
}

impl Compiler {
    /// What it is given for `source`. An option that the source sets is not set again.
    pub(super) fn unit(&self, source: &Source) -> Result<Unit> {
        let mut unit = source.unit(self.dialect)?;
        let is_target = |option: &String| {
            let name = option.split(['=', ' ']).next().unwrap_or_default();
            ["-arch", "--gpu-architecture", "--offload-arch"].contains(&name)
        };
        let targeted = unit.options.iter().any(is_target);
        let own = self.options.iter().filter(|option| !(targeted && is_target(option)));
        unit.options.splice(..0, own.cloned());
        Ok(unit)
    }

    /// The binary, and the compiler's log.
    pub(crate) fn compile(&self, source: &Source) -> Result<(Vec<u8>, String)> {
        let unit = self.unit(source)?;
        let (text, file) = (c_string(&unit.text)?, c_string(source.entry())?);
        let options =
            unit.options.iter().map(|option| c_string(option)).collect::<Result<Vec<_>>>()?;
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let mut program = null_mut();
        // SAFETY: the strings outlive the program, and each output gets the room that it asks for.
        unsafe {
            let status =
                (self.create)(&mut program, text.as_ptr(), file.as_ptr(), 0, null(), null());
            ensure!(status == 0, Driver, "{} cannot create a program (status {status})", self.name);
            let status = (self.compile)(program, options.len() as c_int, options.as_ptr());
            let [log, image] = [self.log, self.image].map(|(measure, fetch)| {
                let mut size = 0;
                measure(program, &mut size);
                // One more, since some versions end a log with a zero that they do not count.
                let mut bytes = vec![0u8; size + 1];
                if size > 0 {
                    fetch(program, bytes.as_mut_ptr().cast());
                }
                bytes.truncate(size);
                bytes
            });
            (self.destroy)(&mut program);
            let log = String::from_utf8_lossy(&log).trim_end_matches(['\0', '\n']).to_owned();
            ensure!(
                status != 0 || !image.is_empty(),
                Argument,
                "{} made no binary; name a real architecture, such as sm_80",
                self.name
            );
            if status == 0 { Ok((image, log)) } else { Err(source.refusal(self.name, &log)) }
        }
    }
}

/// The entries of `folder` whose names start with `prefix`, in order.
pub(super) fn children(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let named = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
    let mut paths: Vec<_> = named.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
