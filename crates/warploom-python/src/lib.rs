//! The native module of the `warploom` Python package. It binds no op by name: those are the rows of
//! [`warploom_expr::functions`], which `generate.py` gives their signatures.

mod device;
mod dlpack;
mod failure;
mod fork;
mod functions;
mod index;
mod kernel;
mod profile;
mod quantized;
mod tensor;
mod value;
mod work;

#[pyo3::pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::device::{PyDevice, default_device, devices, finish_all, set_default_device};
    #[pymodule_export]
    use crate::dlpack::from_dlpack;
    #[pymodule_export]
    use crate::fork::note_fork;
    #[pymodule_export]
    use crate::functions::{Row, halo, rows};
    #[pymodule_export]
    use crate::kernel::PyKernel;
    #[pymodule_export]
    use crate::profile::PyProfile;
    #[pymodule_export]
    use crate::quantized::PyQuantized;
    #[pymodule_export]
    use crate::tensor::{PyTensor, tensor};

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
