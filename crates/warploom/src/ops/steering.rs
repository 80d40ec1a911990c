//! Small tensors that steer an op, on their way between the host and the device.

use crate::device::Device;
use crate::dtype::DType;
use crate::error::Result;
use crate::tensor::Tensor;

impl Tensor {
    /// The values of a small tensor that steers an op from the host. It may be on any device.
    #[track_caller]
    pub(super) fn on_host(&self) -> Result<Vec<f64>> {
        self.to_device(&Device::cpu())?.astype(DType::F64)?.to_vec()
    }

    /// Whether each of those is other than zero.
    #[track_caller]
    pub(super) fn flags_on_host(&self) -> Result<Vec<bool>> {
        self.to_device(&Device::cpu())?.astype(DType::Bool)?.to_vec()
    }

    /// These values on this tensor's device, in the type that it computes in.
    pub(super) fn beside(&self, values: &[f64]) -> Result<Self> {
        if self.dtype() == DType::F64 {
            return Self::from_slice(values, [values.len()], self.device());
        }
        let narrowed: Vec<_> = values.iter().map(|&value| value as f32).collect();
        Self::from_slice(&narrowed, [values.len()], self.device())
    }
}
