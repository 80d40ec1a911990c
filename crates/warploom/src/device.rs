//! Finding and opening devices.

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;

use crate::backend::{self, DeviceInfo, DeviceKind, Driver, Found};
use crate::config::Config;
use crate::cpu;
use crate::dtype::DType;
use crate::error::{Error, Result, ensure, error};
use crate::graph::{Engine, Settings};
use crate::inventory::Inventory;
use crate::runtime::{KernelStats, MemoryStats};

/// A GPU or the CPU, with its memory pool, its kernel cache and its streams.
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
pub struct Device(pub(crate) Arc<Opened>);

pub(crate) struct Opened {
    engine: Engine,
    passed_over: Vec<Error>,
    /// Its bandwidth and its peak rate, once a profile has had them measured.
    pub(crate) ceilings: Mutex<Option<[f64; 2]>>,
    /// Whether its matrix units have matched the portable kernel, where they had to.
    pub(crate) cooperates: OnceLock<bool>,
}

impl Device {
    /// The best real GPU, or else the CPU; never a driver that runs in software.
    ///
    /// Drivers are tried in the order of [`Driver::ALL`]. The environment variable
    /// `WARPLOOM_DEVICE` overrides the choice with a name for [`Device::open`].
    pub fn best() -> Result<Self> {
        Self::best_with(Config::new())
    }

    /// [`Device::best`], configured.
    pub fn best_with(config: Config) -> Result<Self> {
        config.check()?;
        match std::env::var("WARPLOOM_DEVICE") {
            Ok(name) if !name.is_empty() => {
                Self::start(&name, config).map_err(|e| e.of("WARPLOOM_DEVICE"))
            }
            _ => Self::start("auto", config),
        }
    }

    /// The device with this name: a [`Driver`]'s, such as `vulkan`, with an optional number, as in
    /// `cuda:1`; or `auto` for the best. A device that is missing is an error.
    pub fn open(name: &str) -> Result<Self> {
        Self::open_with(name, Config::new())
    }

    /// [`Device::open`], configured.
    pub fn open_with(name: &str, config: Config) -> Result<Self> {
        config.check()?;
        Self::start(name, config)
    }

    fn start(name: &str, config: Config) -> Result<Self> {
        let mut passed_over = Vec::new();
        let settings = if name.eq_ignore_ascii_case("auto") {
            let mut opened = gpus().map(|found| open(suitable(found?, &config.dtypes)?));
            let first = opened.find_map(|it| it.map_err(|reason| passed_over.push(reason)).ok());
            first.unwrap_or_else(Settings::cpu)
        } else {
            named(name)?
        };
        Self::new(Settings { config, ..settings }, passed_over)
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

    /// For settings that cannot fail: the CPU's own, and those of tests.
    pub(crate) fn with(settings: Settings) -> Self {
        Self::try_with(settings).expect("the settings ask nothing of a driver that fails")
    }

    pub(crate) fn try_with(settings: Settings) -> Result<Self> {
        Self::new(settings, Vec::new())
    }

    fn new(settings: Settings, passed_over: Vec<Error>) -> Result<Self> {
        check_dtypes(&settings.info, &settings.config.dtypes)?;
        let (id, (ceilings, cooperates)) = (settings.info.id(), Default::default());
        let engine = Engine::new(settings).map_err(|error| error.of(id))?;
        Ok(Self(Arc::new(Opened { engine, passed_over, ceilings, cooperates })))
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
        self.engine().runtime.pool.stats()
    }

    /// Gives the memory that no tensor is in back to the driver, down to the
    /// [reservation](Config::reserve), and tells how many bytes that was. It may wait for the device.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// device.ones([1 << 20], warploom::DType::F32)?.eval()?;
    /// assert!(device.trim() >= 4 << 20);
    /// assert_eq!(device.memory_stats().reserved, 0);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    pub fn trim(&self) -> usize {
        self.engine().runtime.unpin();
        self.engine().runtime.pool.trim()
    }

    /// [`Device::trim`], after moving tensors out of memory that they leave mostly empty. Other
    /// threads and streams can go on using them meanwhile.
    pub fn defragment(&self) -> Result<usize> {
        self.engine().runtime.unpin();
        self.engine().runtime.pool.defragment().map_err(|error| error.of("defragment"))
    }

    /// How many kernels have been launched, found, compiled and evicted.
    pub fn kernel_stats(&self) -> KernelStats {
        self.engine().kernel_stats()
    }

    /// Unloads the kernels in memory. [`DiskCache::clear`](crate::DiskCache::clear) deletes those on disk.
    pub fn clear_kernels(&self) {
        self.engine().kernels.clear();
    }

    /// Runs `work`, and gives the time that the device spent on what it gave the current
    /// stream: between timestamps on a GPU, and by the clock on the CPU.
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
        check_dtypes(self.info(), &[dtype])
    }
}

fn check_dtypes(info: &DeviceInfo, dtypes: &[DType]) -> Result<()> {
    match dtypes.iter().find(|dtype| !info.dtypes.contains(dtype)) {
        Some(dtype) => Err(error!(Unsupported, "{} does not support {dtype}", info.id())),
        None => Ok(()),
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
    check_dtypes(&found.info, dtypes).map(|()| found)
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
