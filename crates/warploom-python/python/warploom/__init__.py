"""GPU compute with no SDK: fused tensor expressions on CUDA, HIP, Vulkan, Metal, DX12, OpenCL or the CPU.

>>> import numpy as np, warploom as wl
>>> x = wl.tensor([[1.0, 2.0], [3.0, 4.0]])
>>> np.asarray((x * x + 1).sum(axis=1))
array([ 7., 27.], dtype=float32)

Every function takes NumPy's, PyTorch's and CuPy's arrays too. Image filters are in `warploom.ndimage`, and
`warploom.dask` runs them on a cluster.
"""

import atexit as _atexit
import os as _os

from warploom import _functions, _native, _tensor
from warploom import ndimage as ndimage
from warploom._dtypes import *  # noqa: F403
from warploom._errors import UnsupportedError as UnsupportedError
from warploom._functions import *  # noqa: F403
from warploom._native import Device as Device
from warploom._native import Kernel as Kernel
from warploom._native import Profile as Profile
from warploom._native import Quantized as Quantized
from warploom._native import Tensor as Tensor
from warploom._native import __version__ as __version__
from warploom._native import default_device as default_device
from warploom._native import devices as devices
from warploom._native import from_dlpack as from_dlpack
from warploom._native import set_default_device as set_default_device
from warploom._native import tensor as tensor

_tensor.extend(Tensor, _functions.Methods, _tensor.Conversions)
_atexit.register(_native.finish_all)
if hasattr(_os, "register_at_fork"):
    _os.register_at_fork(after_in_child=_native.note_fork)
