//! NVIDIA's run-time compiler, loaded when first needed. It works without a GPU.

use std::ffi::c_int;
use std::path::Path;

use libloading::Library;
use warploom_wgsl::Dialect;

use super::search;
use crate::backend::library::Status;
use crate::backend::rtc::{Compiler, children};
use crate::error::{Result, ensure, error};

/// The first NVRTC whose output suits `architecture` (90 for sm_90) under a driver of this
/// major version.
pub(crate) fn find(architecture: i32, driver: i32) -> Result<Compiler> {
    let mut reason = String::from("NVRTC is not");
    for path in search::candidates(driver) {
        match load(&path, architecture, driver) {
            Ok(nvrtc) => return Ok(nvrtc),
            Err(why) if path.is_file() => reason = format!("{} is unusable: {why}", path.display()),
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

/// One whose log always tells of the registers. Beside a driver NVRTC has a cache, from which a kernel comes with no log.
#[cfg(test)]
pub(crate) fn find_uncached(architecture: i32) -> Result<Compiler> {
    let mut nvrtc = find(architecture, 13)?;
    nvrtc.options.extend((nvrtc.version >= (12, 9)).then(|| "--no-cache".into()));
    Ok(nvrtc)
}

fn load(path: &Path, architecture: i32, driver: i32) -> Result<Compiler> {
    // SAFETY: NVIDIA's libraries have sound initialisers, and each symbol is given the type
    // that nvrtc.h declares. The libraries are never unloaded, so the pointers stay valid.
    unsafe {
        // NVRTC opens its builtins by name alone, which works once they are loaded.
        let builtins = if cfg!(windows) { "nvrtc-builtins64_" } else { "libnvrtc-builtins.so." };
        for sibling in path.parent().map(|folder| children(folder, builtins)).unwrap_or_default() {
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
        let nearest = nearest.ok_or_else(|| error!(Unavailable, "it lacks sm_{architecture}"))?;
        // For a card that is newer than this NVRTC, the driver compiles PTX.
        let (target, image) = if nearest == architecture {
            ("sm", (symbol!("nvrtcGetCUBINSize"), symbol!("nvrtcGetCUBIN")))
        } else {
            ("compute", (symbol!("nvrtcGetPTXSize"), symbol!("nvrtcGetPTX")))
        };
        Ok(Compiler {
            name: "NVRTC",
            dialect: Dialect::Cuda,
            version: (major, minor),
            options: vec![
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
