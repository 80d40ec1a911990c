//! Finding and loading ROCm's two libraries.

use std::env::var_os;
use std::path::{Path, PathBuf};

use warploom_wgsl::Dialect;

use super::api::{Rtc, Runtime};
use crate::backend::rtc::{Compiler, children};
use crate::error::{Result, error};

/// Names the folder of the libraries, and ends the search.
const OVERRIDE: &str = "WARPLOOM_HIP";

/// The major versions that have our interface, newest first.
const VERSIONS: [u32; 2] = [7, 6];

/// The libraries to try, best first. On Windows a name is only known by its start.
fn candidates(unix: &str, windows: &str) -> Vec<PathBuf> {
    let names = VERSIONS.map(|major| {
        if cfg!(windows) { format!("{windows}{major}") } else { format!("{unix}.so.{major}") }
    });
    let within = |folder: PathBuf| {
        names.clone().into_iter().flat_map(move |name| children(&folder, &name).into_iter().take(1))
    };
    if let Some(folder) = var_os(OVERRIDE).filter(|folder| !folder.is_empty()) {
        return within(folder.into()).collect();
    }
    // A bare name leaves the search to the system's loader.
    let bare = names
        .iter()
        .map(|name| PathBuf::from(format!("{name}{}", if cfg!(windows) { ".dll" } else { "" })));
    let roots =
        ["ROCM_PATH", "HIP_PATH", "CONDA_PREFIX"].into_iter().filter_map(var_os).map(PathBuf::from);
    let roots = roots.chain(cfg!(unix).then(|| "/opt/rocm".into()));
    bare.chain(
        roots
            .flat_map(|root| ["lib", "lib64", "bin"].map(|folder| root.join(folder)))
            .flat_map(within),
    )
    .collect()
}

fn first<T>(what: &str, paths: Vec<PathBuf>, load: fn(&Path) -> Result<T>) -> Result<T> {
    let mut reason = format!("{what} is not installed");
    for path in paths {
        match load(&path) {
            Ok(library) => return Ok(library),
            Err(why) if path.is_file() => reason = format!("{} is unusable: {why}", path.display()),
            Err(_) => {}
        }
    }
    Err(error!(
        Unavailable,
        "{reason}; for an AMD card install ROCm 6 or later, set {OVERRIDE} to its libraries' folder, or use \"vulkan\""
    ))
}

pub(super) fn runtime() -> Result<Runtime> {
    first("the HIP runtime", candidates("libamdhip64", "amdhip64_"), Runtime::load)
}

pub(super) fn rtc() -> Result<Rtc> {
    first("hiprtc", candidates("libhiprtc", "hiprtc0"), Rtc::load)
}

impl Rtc {
    /// Set for a target such as `gfx90a:sramecc+:xnack-`, which decides the wavefront's width too.
    pub(super) fn compiler(&self, target: &str) -> Compiler {
        let mut version = (0, 0);
        // SAFETY: it only writes the two numbers.
        unsafe { (self.hiprtcVersion)(&mut version.0, &mut version.1) };
        Compiler {
            name: "hiprtc",
            dialect: Dialect::Hip,
            version,
            // It would run four turns of a loop over integers at once, which only triples a thread's registers.
            options: vec![
                format!("--offload-arch={target}"),
                "-O3".into(),
                "-fno-vectorize".into(),
            ],
            create: self.hiprtcCreateProgram,
            compile: self.hiprtcCompileProgram,
            destroy: self.hiprtcDestroyProgram,
            log: (self.hiprtcGetProgramLogSize, self.hiprtcGetProgramLog),
            image: (self.hiprtcGetCodeSize, self.hiprtcGetCode),
        }
    }
}
