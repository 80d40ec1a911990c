//! Finding and opening devices.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::backend::{self, DeviceInfo, DeviceKind, Driver, Found};
use crate::cpu;
use crate::dtype::DType;
use crate::error::{Error, Result, ensure, error};
use crate::graph::{Engine, Settings};
use crate::inventory::Inventory;
use crate::runtime::{KernelStats, MemoryStats};

/// A GPU or the CPU, with its memory pool, its kernel cache and its queue.
///
/// A clone is the same device. Opening one twice gives two, whose tensors do not mix.
///
/// ```
/// use warploom::Device;
///
/// let device = Device::best()?;
/// println!("running on {}", device.info().name);
/// for reason in device.passed_over() {
///     println!("not on {reason}");
/// }
/// # Ok::<(), warploom::Error>(())
/// ```
#[derive(Clone)]
pub struct Device(Arc<Opened>);

struct Opened {
    engine: Engine,
    passed_over: Vec<Error>,
}

impl Device {
    /// The best real GPU, or else the CPU; never a driver that runs in software.
    ///
    /// Drivers are tried in the order of [`Driver::ALL`]. The environment variable
    /// `WARPLOOM_DEVICE` overrides the choice with a name for [`Device::open`].
    pub fn best() -> Result<Self> {
        Self::best_for(&[])
    }

    /// [`Device::best`] among the devices that support these dtypes.
    pub fn best_for(dtypes: &[DType]) -> Result<Self> {
        match std::env::var("WARPLOOM_DEVICE") {
            Ok(name) if !name.is_empty() => {
                Self::open_for(&name, dtypes).map_err(|e| e.of("WARPLOOM_DEVICE"))
            }
            _ => Self::open_for("auto", dtypes),
        }
    }

    /// The device with this name: a [`Driver`]'s, such as `vulkan`, with an optional number, as in
    /// `cuda:1`; or `auto` for the best. A device that is missing is an error.
    pub fn open(name: &str) -> Result<Self> {
        Self::open_for(name, &[])
    }

    /// [`Device::open`], where `auto` is the best among the devices that support these dtypes.
    pub fn open_for(name: &str, dtypes: &[DType]) -> Result<Self> {
        if !name.eq_ignore_ascii_case("auto") {
            return Ok(Self::with(named(name)?));
        }
        let mut passed_over = Vec::new();
        for found in gpus() {
            match found.and_then(|found| suitable(found, dtypes)).and_then(open) {
                Ok(settings) => {
                    return Ok(Self(Arc::new(Opened {
                        engine: Engine::new(settings),
                        passed_over,
                    })));
                }
                Err(reason) => passed_over.push(reason),
            }
        }
        Ok(Self(Arc::new(Opened { engine: Engine::new(Settings::cpu()), passed_over })))
    }

    /// The processor.
    pub fn cpu() -> Self {
        Self::with(Settings::cpu())
    }

    /// Every card with the drivers that reach it, and why the other drivers cannot be used.
    ///
    /// ```
    /// for card in warploom::Device::list().cards {
    ///     let ids: Vec<_> = card.devices.iter().map(|device| device.id()).collect();
    ///     println!("{}: {}", card.devices[0].name, ids.join(", "));
    /// }
    /// ```
    pub fn list() -> Inventory {
        Inventory::of(gpus().map(|found| Ok(found?.info)).chain([Ok(cpu::describe())]))
    }

    pub(crate) fn with(settings: Settings) -> Self {
        Self(Arc::new(Opened { engine: Engine::new(settings), passed_over: Vec::new() }))
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.0.engine
    }

    /// What the driver says about the device.
    pub fn info(&self) -> &DeviceInfo {
        &self.engine().settings.info
    }

    /// Why each driver or device that is preferred to this one was not taken.
    pub fn passed_over(&self) -> &[Error] {
        &self.0.passed_over
    }

    /// The state of the memory pool.
    pub fn memory_stats(&self) -> MemoryStats {
        self.engine().pool.stats()
    }

    /// How many kernels have been launched, compiled and loaded.
    pub fn kernel_stats(&self) -> KernelStats {
        self.engine().kernel_stats()
    }

    /// Waits for the work that has been queued. Tensors that are still pending stay so.
    pub fn synchronize(&self) -> Result<()> {
        self.engine().synchronize()
    }

    /// Runs `work`, and gives the time that the device spent on what it queued: between
    /// timestamps on a GPU, and by the clock on the CPU.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = device.randn([1000, 1000], 1)?;
    /// x.eval()?;
    /// println!("{:?}", device.time(|| x.softmax(-1)?.eval())?);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    pub fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<Duration> {
        let (mut work, mut outcome) = (Some(work), Ok(()));
        let elapsed =
            self.engine().time(&mut || outcome = work.take().map_or(Ok(()), |work| work()));
        outcome.and(elapsed)
    }

    pub(crate) fn check_dtype(&self, dtype: DType) -> Result<()> {
        let info = self.info();
        ensure!(
            info.dtypes.contains(&dtype),
            Unsupported,
            "{} does not support {dtype}",
            info.id()
        );
        Ok(())
    }
}

/// Drivers are only started as the iterator reaches them.
fn gpus() -> impl Iterator<Item = Result<Found>> {
    let drivers = Driver::ALL.iter().filter(|&&driver| driver != Driver::Cpu);
    drivers.flat_map(|&driver| backend::find(driver).unwrap_or_else(|reason| vec![Err(reason)]))
}

fn suitable(found: Found, dtypes: &[DType]) -> Result<Found> {
    let (id, name) = (found.info.id(), &found.info.name);
    ensure!(found.info.kind != DeviceKind::Software, Unavailable, "{id}: {name} runs in software");
    match dtypes.iter().find(|dtype| !found.info.dtypes.contains(dtype)) {
        Some(dtype) => Err(error!(Unsupported, "{id}: {name} does not support {dtype}")),
        None => Ok(found),
    }
}

fn open(found: Found) -> Result<Settings> {
    Ok(Settings::gpu((found.open)().map_err(|reason| reason.of(found.info.id()))?))
}

/// The settings of the device that `name` names.
pub(crate) fn named(name: &str) -> Result<Settings> {
    let (driver, index) = name.split_once(':').unwrap_or((name, "0"));
    let driver = Driver::ALL.iter().find(|known| known.name().eq_ignore_ascii_case(driver));
    let (Some(&driver), Ok(index)) = (driver, index.parse::<usize>()) else {
        let known: Vec<_> = Driver::ALL.iter().map(|driver| driver.name()).collect();
        let known = known.join(", ");
        return Err(error!(
            Argument,
            "unknown device {name:?}; use auto, or one of {known} with an optional :N"
        ));
    };
    let missing = |count| {
        error!(
            Unavailable,
            "{name}: there is no such device; {driver} has {count}, numbered from 0"
        )
    };
    if driver == Driver::Cpu {
        return if index == 0 { Ok(Settings::cpu()) } else { Err(missing(1)) };
    }
    let all = backend::find(driver)?;
    let count = all.len();
    open(all.into_iter().nth(index).ok_or_else(|| missing(count))??)
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({}, {})", self.info().id(), self.info().name)
    }
}
