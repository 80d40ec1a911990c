//! The autotuner. [`Device::tune`] searches the candidates of the library's kernels, and the [`Space`] of one of
//! [your own](crate::Kernel::tunable). The winners are kept in a [`TuningFile`], which can ship with an application.

use crate::device::Device;
use crate::error::{Error, Result};
pub use crate::graph::{Progress, Trial, Tune, Tuned};
pub use crate::runtime::{Objective, Tuning, TuningFile};
pub use crate::search::{Choice, Space, Strategy};

impl Device {
    /// Calls `work`, and tunes each kernel that it launches from this thread, just before that runs. The
    /// winners are [saved](TuningFile), so later calls and later processes use them, unless under
    /// [`Tuning::Off`].
    ///
    /// Candidates run on scratch buffers, so `work` changes what it would without tuning, and nothing
    /// else. Tensors that it leaves pending are not tuned, nor is a step that it records. On the CPU only
    /// your own [tunable](crate::Kernel::tunable) kernels have candidates. `docs/tuning.md` tells more.
    ///
    /// A kernel that cannot be tuned, say for lack of memory, still runs. The reason is a
    /// [notice](Device::take_notices) or, if no kernel at all was tuned, the error.
    ///
    /// ```no_run
    /// use std::time::Duration;
    /// use warploom::tune::Tune;
    /// use warploom::Device;
    ///
    /// let device = Device::best()?;
    /// let x = device.randn([1024, 1024], 1)?;
    /// x.eval()?;
    /// let options = Tune::new().budget(Duration::from_secs(5));
    /// for tuned in device.tune(options, || x.matmul(&x)?.eval())? {
    ///     println!("{}: {:.2} times as fast with {}", tuned.kernel, tuned.before / tuned.after, tuned.best);
    /// }
    /// # Ok::<(), warploom::Error>(())
    /// ```
    pub fn tune(
        &self,
        options: impl Into<Tune>,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<Vec<Tuned>> {
        self.engine().tune(options.into(), work)
    }

    /// What has gone wrong since the last call without stopping any work, such as a damaged tuning file
    /// that was set aside. Each is also a `tracing` warning.
    pub fn take_notices(&self) -> Vec<Error> {
        self.engine().book.take_notices()
    }
}
