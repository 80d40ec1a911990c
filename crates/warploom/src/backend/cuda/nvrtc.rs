//! NVIDIA's run-time compiler, loaded when first needed. It works without a GPU.

use std::ffi::{CString, c_char, c_int, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};

use libloading::Library;

use super::search;
use crate::error::{Result, ensure, error};

type Program = *mut c_void;
type Status = c_int;
type Strings = *const *const c_char;

/// The two calls that fetch one of a program's outputs: its size, then its bytes.
type Output = (
    unsafe extern "C" fn(Program, *mut usize) -> Status,
    unsafe extern "C" fn(Program, *mut u8) -> Status,
);

pub(super) fn translate(wgsl: &str) -> Result<String> {
    warploom_wgsl::to_cuda(wgsl).map_err(|cause| error!(Driver, "{cause}"))
}

/// NVRTC, set to compile for one architecture.
pub(crate) struct Nvrtc {
    pub(super) version: (i32, i32),
    pub(super) options: [String; 2],
    create: unsafe extern "C" fn(
        *mut Program,
        *const c_char,
        *const c_char,
        c_int,
        Strings,
        Strings,
    ) -> Status,
    compile: unsafe extern "C" fn(Program, c_int, Strings) -> Status,
    destroy: unsafe extern "C" fn(*mut Program) -> Status,
    log: Output,
    /// A cubin, or PTX for a card that is newer than this NVRTC.
    image: Output,
}

impl Nvrtc {
    /// The first NVRTC whose output suits `architecture` (90 for sm_90) under a driver of this
    /// major version.
    pub(crate) fn find(architecture: i32, driver: i32) -> Result<Self> {
        let mut reason = String::from("NVRTC is not");
        for path in search::candidates(driver) {
            match Self::load(&path, architecture, driver) {
                Ok(nvrtc) => return Ok(nvrtc),
                Err(why) if path.is_file() => {
                    reason = format!("{} is unusable: {why}", path.display())
                }
                Err(_) => {}
            }
        }
        let old = driver < 13 || architecture < 75;
        let package = if old { "nvidia-cuda-nvrtc-cu12" } else { "nvidia-cuda-nvrtc" };
        Err(error!(
            Unavailable,
            "the driver is present but {reason}; install NVRTC with \"pip install {package}\", \
             set {} to its folder, or use \"vulkan\"",
            search::OVERRIDE
        ))
    }

    fn load(path: &Path, architecture: i32, driver: i32) -> Result<Self> {
        // SAFETY: NVIDIA's libraries have sound initialisers, and each symbol is given the type
        // that nvrtc.h declares. The libraries are never unloaded, so the pointers stay valid.
        unsafe {
            // NVRTC opens its builtins by name alone, which works once they are loaded.
            let builtins =
                if cfg!(windows) { "nvrtc-builtins64_" } else { "libnvrtc-builtins.so." };
            for sibling in
                path.parent().map(|folder| search::children(folder, builtins)).unwrap_or_default()
            {
                std::mem::forget(Library::new(&sibling));
            }
            let library = Library::new(path).map_err(|e| error!(Unavailable, "{e}"))?;
            let library = std::mem::ManuallyDrop::new(library);
            macro_rules! symbol {
                ($name:expr $(, $ty:ty)?) => {
                    *library.get$(::<$ty>)?($name).map_err(|_| error!(Unavailable, "it lacks {}", $name))?
                };
            }
            type List = unsafe extern "C" fn(*mut c_int) -> Status;
            let (mut major, mut minor, mut count) = (0, 0, 0);
            symbol!("nvrtcVersion", unsafe extern "C" fn(*mut c_int, *mut c_int) -> Status)(
                &mut major, &mut minor,
            );
            ensure!(
                major <= driver,
                Unavailable,
                "version {major} is newer than the driver's {driver}"
            );
            symbol!("nvrtcGetNumSupportedArchs", List)(&mut count);
            let mut known = vec![0; count as usize];
            symbol!("nvrtcGetSupportedArchs", List)(known.as_mut_ptr());
            let nearest = known.into_iter().filter(|&known| known <= architecture).max();
            let nearest =
                nearest.ok_or_else(|| error!(Unavailable, "it lacks sm_{architecture}"))?;
            let (target, image) = if nearest == architecture {
                ("sm", (symbol!("nvrtcGetCUBINSize"), symbol!("nvrtcGetCUBIN")))
            } else {
                ("compute", (symbol!("nvrtcGetPTXSize"), symbol!("nvrtcGetPTX")))
            };
            Ok(Self {
                version: (major, minor),
                options: [
                    format!("--gpu-architecture={target}_{nearest}"),
                    "--ptxas-options=-v".into(),
                ],
                create: symbol!("nvrtcCreateProgram"),
                compile: symbol!("nvrtcCompileProgram"),
                destroy: symbol!("nvrtcDestroyProgram"),
                log: (symbol!("nvrtcGetProgramLogSize"), symbol!("nvrtcGetProgramLog")),
                image,
            })
        }
    }

    /// Translates and compiles a kernel. The log tells its registers and spills.
    pub(crate) fn compile(&self, wgsl: &str) -> Result<(Vec<u8>, String)> {
        let text = |text: &str| CString::new(text).map_err(|e| error!(Driver, "{e}"));
        let source = text(&translate(wgsl)?)?;
        let options = [text(&self.options[0])?, text(&self.options[1])?];
        let options = options.each_ref().map(|option| option.as_ptr());
        let mut program = null_mut();
        // SAFETY: the strings outlive the program, and each output gets the room that it asks for.
        unsafe {
            let status = (self.create)(&mut program, source.as_ptr(), null(), 0, null(), null());
            ensure!(status == 0, Driver, "NVRTC cannot create a program (status {status})");
            let status = (self.compile)(program, options.len() as c_int, options.as_ptr());
            let [log, image] = [self.log, self.image].map(|(measure, fetch)| {
                let mut size = 0;
                measure(program, &mut size);
                let mut bytes = vec![0; size];
                if size > 0 {
                    fetch(program, bytes.as_mut_ptr());
                }
                bytes
            });
            (self.destroy)(&mut program);
            let log = String::from_utf8_lossy(&log).trim_end_matches('\0').to_owned();
            ensure!(status == 0, Driver, "NVRTC failed (status {status}): {log}");
            Ok((image, log))
        }
    }
}
