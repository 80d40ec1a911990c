//! Devices, of which Python keeps one for each name.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};
use warploom::tune::Tuning;
use warploom::{Config, Device, DeviceInfo, Driver, Eviction, Placement};

use crate::failure::{Result, failure};
use crate::fork::{self, Unforked};
use crate::work::{awaited, is_busy, released};

/// Those that were opened without options, by their ids and by the names that found them.
static OPENED: Mutex<BTreeMap<String, Device>> = Mutex::new(BTreeMap::new());

static DEFAULT: Mutex<Option<Device>> = Mutex::new(None);

/// A wait that is shorter than this would be noticeably longer on another thread.
const SPIN: Duration = Duration::from_millis(2);

/// A dict of a struct's fields, and of other entries.
macro_rules! dict {
    ($py:ident, $of:expr; $($field:ident),* $(; $($key:ident = $value:expr),*)?) => {{
        let of = &$of;
        [$((stringify!($field), (&of.$field).into_py_any($py)?),)* $($((stringify!($key), $value.into_py_any($py)?),)*)?].into_py_dict($py)?
    }};
}

/// A GPU or the CPU, with its memory pool and its kernel cache.
///
/// The name is 'auto' or a driver's, with an optional number: 'cuda:1', 'vulkan', 'cpu'. A name always gives the
/// same device. With options it gives a new one, whose tensors mix with no other's. Those are:
///
/// - dtypes, which it must support;
/// - memory_limit, reserve, pooled_sizes (the least and the most), kernel_cache_limit and disk_cache_limit, in bytes;
/// - pooling, idle_timeout in seconds, placement, defragment_above and eviction;
/// - fusion and max_fused_ops;
/// - tuning ('saved', 'off', or the seconds for each kernel on first use), tuning_file and shipped_tuning.
#[pyclass(frozen, name = "Device", module = "warploom")]
pub(crate) struct PyDevice(Unforked<Device>);

impl From<Device> for PyDevice {
    fn from(device: Device) -> Self {
        Self(Unforked::new(device))
    }
}

#[pymethods]
impl PyDevice {
    #[new]
    #[pyo3(signature = (name="auto", **options))]
    fn new(py: Python<'_>, name: &str, options: Option<&Bound<'_, PyDict>>) -> Result<Self> {
        Ok(match options {
            Some(options) => {
                open(py, name, options.iter().try_fold(Config::new(), configure)?)?.into()
            }
            None => named(py, name)?.into(),
        })
    }

    /// Its driver and its number, such as 'cuda:0'.
    #[getter]
    fn id(&self) -> Result<String> {
        Ok(self.0.get()?.info().id())
    }

    /// What the driver says about it. What that does not tell is None.
    #[getter]
    fn info<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyDict>> {
        Ok(describe(py, self.0.get()?.info())?)
    }

    /// Why each device that 'auto' prefers to this one was not taken.
    #[getter]
    fn passed_over(&self) -> Result<Vec<&str>> {
        Ok(self.0.get()?.passed_over().iter().map(warploom::Error::message).collect())
    }

    /// Waits for the work that has been queued. Tensors that are still pending stay so.
    fn synchronize(&self, py: Python<'_>) -> Result<()> {
        synchronize(py, self.0.get()?.clone())
    }

    /// The state of the memory pool, in bytes and counts.
    fn memory_stats<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        Ok(
            dict!(py, self.0.get()?.memory_stats(); in_use, reserved, stranded, peak, peak_reserved, blocks, segments,
            allocations, hits, driver_allocations, driver_frees, moved),
        )
    }

    /// How many kernels have been launched, found, compiled and evicted.
    fn kernel_stats<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let stats = self.0.get()?.kernel_stats();
        Ok(
            dict!(py, stats; launches, hits, misses, compiled, loaded, evictions, disk_evictions, cached, cached_bytes;
            compile_time = stats.compile_time.as_secs_f64()),
        )
    }

    /// Gives the memory that no tensor is in back to the driver, and tells how many bytes that was.
    fn trim(&self, py: Python<'_>) -> Result<usize> {
        released(py, || Ok(self.0.get()?.trim()))
    }

    /// trim, after moving tensors out of memory that they leave mostly empty.
    fn defragment(&self, py: Python<'_>) -> Result<usize> {
        released(py, || Ok(self.0.get()?.defragment()?))
    }

    /// Unloads the kernels in memory.
    fn clear_kernels(&self, py: Python<'_>) -> Result<()> {
        released(py, || self.0.get().map(Device::clear_kernels))
    }

    /// What went wrong without failing a call since this was last asked, such as an unreadable tuning file.
    fn take_notices(&self) -> Result<Vec<String>> {
        Ok(self.0.get()?.take_notices().iter().map(|notice| notice.message().into()).collect())
    }

    fn __eq__(&self, other: &Self) -> Result<bool> {
        Ok(self.0.get()? == other.0.get()?)
    }

    fn __hash__(&self) -> Result<usize> {
        Ok(self.0.get()?.info().index)
    }

    fn __repr__(&self) -> Result<String> {
        Ok(format!("Device('{}')", self.id()?))
    }
}

fn configure(
    config: Config,
    (key, value): (Bound<'_, PyAny>, Bound<'_, PyAny>),
) -> PyResult<Config> {
    fn choice<T: Copy>(key: &str, value: &Bound<'_, PyAny>, words: &[(&str, T)]) -> Result<T> {
        let (word, known) =
            (value.extract::<String>()?, || words.iter().map(|it| it.0).collect::<Vec<_>>());
        let found = words.iter().find(|it| it.0 == word).map(|it| it.1);
        found.ok_or_else(|| failure!(Argument, "{key} is one of {:?}, not {word:?}", known()))
    }
    let key = key.extract::<String>()?;
    let seconds = || {
        Duration::try_from_secs_f64(value.extract()?)
            .map_err(|_| failure!(Argument, "{key} is in seconds, not {value}"))
    };
    Ok(match key.as_str() {
        "dtypes" => {
            let each = value.try_iter()?.map(|dtype| Ok(crate::value::dtype(&dtype?)?));
            config.dtypes(each.collect::<PyResult<Vec<_>>>()?)
        }
        "memory_limit" => config.memory_limit(value.extract()?),
        "reserve" => config.reserve(value.extract()?),
        "pooled_sizes" => value
            .extract()
            .map(|(least, most): (usize, usize)| config.pooled_sizes(least..=most))?,
        "pooling" => config.pooling(value.extract()?),
        "idle_timeout" => config.idle_timeout(seconds()?),
        "placement" => {
            use Placement::*;
            let words = [
                ("first_fit", FirstFit),
                ("best_fit", BestFit),
                ("buddy", Buddy),
                ("size_classes", SizeClasses),
            ];
            config.placement(choice(&key, &value, &words)?)
        }
        "defragment_above" => config.defragment_above(value.extract()?),
        "kernel_cache_limit" => config.kernel_cache_limit(value.extract()?),
        "disk_cache_limit" => config.disk_cache_limit(value.extract()?),
        "eviction" => {
            use Eviction::*;
            let words = [
                ("least_recent", LeastRecent),
                ("least_frequent", LeastFrequent),
                ("oldest", Oldest),
                ("largest", Largest),
            ];
            config.eviction(choice(&key, &value, &words)?)
        }
        "fusion" => config.fusion(value.extract()?),
        "max_fused_ops" => config.max_fused_ops(value.extract()?),
        "tuning" if value.extract::<f64>().is_ok() && value.extract::<bool>().is_err() => {
            config.tuning(Tuning::FirstUse(seconds()?))
        }
        "tuning" => {
            config.tuning(choice(&key, &value, &[("saved", Tuning::Saved), ("off", Tuning::Off)])?)
        }
        "tuning_file" => config.tuning_file(value.extract::<PathBuf>()?),
        "shipped_tuning" => config.shipped_tuning(&value.extract::<String>()?),
        _ => {
            return Err(
                failure!(DType, "Device() got an unexpected keyword argument '{key}'").into()
            );
        }
    })
}

fn describe<'py>(py: Python<'py>, info: &DeviceInfo) -> PyResult<Bound<'py, PyDict>> {
    let units = info
        .matrix_units
        .as_ref()
        .map(|all| all.iter().map(ToString::to_string).collect::<Vec<_>>());
    Ok(
        dict!(py, info; index, vendor, name, pci_address, architecture, driver_version, memory, compute_units,
        workgroup_threads, workgroup_memory;
        id = info.id(), driver = info.driver.name(), kind = format!("{:?}", info.kind).to_lowercase(),
        subgroup_sizes = info.subgroup_sizes.clone().map(|sizes| sizes.into_inner()),
        dtypes = info.dtypes.iter().map(|dtype| dtype.name()).collect::<Vec<_>>(), matrix_units = units),
    )
}

fn start_drivers(py: Python<'_>) -> Result<()> {
    fork::start()?;
    py.import("warploom._nvrtc")?.call_method0("load")?;
    Ok(())
}

fn open(py: Python<'_>, name: &str, config: Config) -> Result<Device> {
    if name.starts_with("cpu") { fork::start() } else { start_drivers(py) }?;
    released(py, || {
        Ok(if name == "auto" {
            Device::best_with(config)
        } else {
            Device::open_with(name, config)
        }?)
    })
}

/// The one device of this name.
pub(crate) fn named(py: Python<'_>, name: &str) -> Result<Device> {
    fork::check()?;
    if let Some(known) = OPENED.lock().get(name) {
        return Ok(known.clone());
    }
    let device = open(py, name, Config::new())?;
    let mut opened = OPENED.lock();
    let device = opened.entry(device.info().id()).or_insert(device).clone();
    opened.insert(name.into(), device.clone());
    Ok(device)
}

/// The device that a `device` argument means.
pub(crate) fn resolve(py: Python<'_>, argument: Option<&Bound<'_, PyAny>>) -> Result<Device> {
    let Some(argument) = argument else {
        fork::check()?;
        let default = DEFAULT.lock().clone();
        return default.map_or_else(|| named(py, "auto"), Ok);
    };
    match (argument.cast::<PyDevice>(), argument.extract::<String>()) {
        (Ok(device), _) => device.get().0.get().cloned(),
        (_, Ok(name)) => named(py, &name),
        _ => Err(failure!(
            DType,
            "a device is a Device or its name, not {}",
            argument.get_type().name()?
        )),
    }
}

/// The device for memory that another library has on this one: the default, if that is it.
pub(crate) fn holding(py: Python<'_>, driver: Driver, index: usize) -> Result<Device> {
    fork::check()?;
    let default =
        DEFAULT.lock().clone().filter(|it| (it.info().driver, it.info().index) == (driver, index));
    default.map_or_else(|| named(py, &format!("{driver}:{index}")), Ok)
}

pub(crate) fn synchronize(py: Python<'_>, device: Device) -> Result<()> {
    let is_long = released(py, || {
        let start = Instant::now();
        while is_busy(&device) && start.elapsed() < SPIN {
            std::thread::yield_now();
        }
        Ok(start.elapsed() >= SPIN)
    })?;
    awaited(py, is_long, move || Ok(device.synchronize()?))
}

/// The device of work that no tensor ties to one: the best GPU or else the CPU, unless WARPLOOM_DEVICE or
/// set_default_device names another.
#[pyfunction]
pub(crate) fn default_device(py: Python<'_>) -> Result<PyDevice> {
    resolve(py, None).map(PyDevice::from)
}

/// Makes a device the default, for all threads.
#[pyfunction]
pub(crate) fn set_default_device(py: Python<'_>, device: &Bound<'_, PyAny>) -> Result<()> {
    let device = resolve(py, Some(device))?;
    let former = DEFAULT.lock().replace(device);
    drop(former);
    Ok(())
}

/// The info of every device that can be opened. Those of one card, which several drivers reach, come together.
#[pyfunction]
pub(crate) fn devices(py: Python<'_>) -> Result<Vec<Bound<'_, PyDict>>> {
    start_drivers(py)?;
    let cards = released(py, || Ok(Device::list().cards))?;
    Ok(cards
        .iter()
        .flat_map(|card| &card.devices)
        .map(|info| describe(py, info))
        .collect::<PyResult<_>>()?)
}

/// Is called at exit, since some drivers crash if the process ends while they run what was queued.
#[pyfunction]
pub(crate) fn finish_all(py: Python<'_>) -> Result<()> {
    if fork::check().is_err() {
        return Ok(());
    }
    let all: Vec<_> = OPENED.lock().values().cloned().chain(DEFAULT.lock().clone()).collect();
    // A device that has failed is not busy, and has told of that before.
    all.into_iter().filter(is_busy).try_for_each(|device| {
        while released(py, || Ok(is_busy(&device)))? {
            py.check_signals()?;
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    })
}
