//! Memory that another library can reach. Here that library is a second device on the same card; the Python
//! package's tests have PyTorch and CuPy.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::graph::Settings;
use crate::nn::Conv;
use crate::testing::{launches, settings};
use crate::{DType, Device, Driver, ErrorKind, Export, Foreign, Result, Slice, Tensor};

fn can_share(settings: &Settings) -> bool {
    matches!(settings.info.driver, Driver::Cpu | Driver::Cuda)
}

/// Two separately opened devices for each that shares.
fn pairs() -> impl Iterator<Item = [Device; 2]> {
    settings().into_iter().filter(can_share).map(|it| [it.clone(), it].map(Device::with))
}

fn export(tensor: &Tensor) -> Result<Export> {
    // SAFETY: no test writes during a call.
    unsafe { tensor.export() }
}

fn borrowed(tensor: &Tensor, device: &Device) -> Result<Tensor> {
    let export = export(tensor)?;
    let array =
        Foreign::new(export.address(), tensor.dtype(), tensor.shape()).strides(export.strides());
    // SAFETY: the export keeps those elements.
    unsafe { Tensor::import(array.owner(export), device) }
}

/// Host memory that the test writes to, and a tensor of this shape over it.
fn owned_outside(shape: &[usize]) -> (Arc<[AtomicU32]>, Tensor) {
    let cells: Arc<[_]> =
        (0..shape.iter().product()).map(|_| AtomicU32::new(1f32.to_bits())).collect();
    let array =
        Foreign::new(cells.as_ptr().expose_provenance(), DType::F32, shape).owner(cells.clone());
    // SAFETY: the tensor keeps the cells, which are written between calls.
    (cells, unsafe { Tensor::import(array, &Device::cpu()) }.unwrap())
}

fn fill(cells: &[AtomicU32], value: f32) {
    cells.iter().for_each(|cell| cell.store(value.to_bits(), Relaxed));
}

#[test]
fn any_view_is_read_where_it_lies() -> Result<()> {
    for [owner, borrower] in pairs() {
        for dtype in [DType::U8, DType::F16, DType::F64] {
            let whole = owner.arange(0, 105, 1, dtype)?.reshape([3, 5, 7])?;
            let flipped = whole.slice((1.., Slice::every(-2), 3..))?;
            for view in
                [whole.slice(1)?, whole.t(), flipped, whole.slice((2, 4, 6))?.broadcast_to([2, 2])?]
            {
                let twin = borrowed(&view, &borrower)?;
                assert_eq!(export(&twin)?.address(), export(&view)?.address());
                assert_eq!(twin.to_bytes()?, view.to_bytes()?);
                assert_eq!(twin.max(-1)?.to_bytes()?, view.max(-1)?.to_bytes()?);
            }
        }
        assert_eq!(borrowed(&owner.zeros([0, 3], DType::F32)?, &borrower)?.shape(), [0, 3]);
        assert_eq!([&owner, &borrower].map(|it| it.memory_stats().in_use), [0, 0]);
    }
    Ok(())
}

#[test]
fn a_later_write_changes_no_result() -> Result<()> {
    let (cells, x) = owned_outside(&[4]);
    let results = [&x * 1, x.device().fuse(|| (&x + 1) / 2), x.max(..)?.broadcast_to([4])?];
    let unchanged = [x.gaussian_filter(0.0)?, x.median_filter(1)?, x.zoom(1.0)?];
    let results = [results, unchanged].concat();
    let read = x.to_vec_async::<f32>();
    fill(&cells, 9.0);
    results.iter().for_each(|it| assert_eq!(it.to_vec::<f32>().unwrap(), [1.0; 4]));
    assert_eq!((read.wait()?, x.to_vec::<f32>()?), (vec![1.0; 4], vec![9.0; 4]));
    Ok(())
}

#[test]
fn any_byte_but_zero_is_true() -> Result<()> {
    for [owner, borrower] in pairs() {
        let bytes = export(&Tensor::from_slice(&[0u8, 1, 2, 255], [4], &owner)?)?;
        // SAFETY: the export keeps those bytes.
        let flags = unsafe {
            Tensor::import(Foreign::new(bytes.address(), DType::Bool, [4]).owner(bytes), &borrower)
        }?;
        assert_eq!((flags.sum(..)?.item::<i64>()?, flags.label(())?.1), (3, 1));
    }
    Ok(())
}

#[test]
fn no_repacked_copy_of_borrowed_weights_is_kept() -> Result<()> {
    let (cells, weights) = owned_outside(&[2, 2, 3, 3]);
    let image = weights.device().ones([1, 2, 3, 3], DType::F32)?;
    assert_eq!(image.conv2d(&weights, Conv::new())?.to_vec::<f32>()?, [18.0; 2]);
    fill(&cells, 2.0);
    assert_eq!(image.conv2d(&weights, Conv::new())?.to_vec::<f32>()?, [36.0; 2]);
    Ok(())
}

#[test]
fn neither_side_updates_shared_memory_in_place() -> Result<()> {
    for [owner, borrower] in pairs() {
        let mut x = owner.ones([4], DType::I32)?;
        let [mut updated, kept] = [borrowed(&x, &borrower)?, borrowed(&x, &borrower)?];
        updated.assign(0, 5)?;
        x.assign(1, 7)?;
        let values = [&x, &updated, &kept].map(|it| it.to_vec::<i32>().unwrap());
        assert_eq!(values, [[1, 7, 1, 1], [5, 1, 1, 1], [1; 4]]);
        assert_eq!([&x, &updated, &kept].map(Tensor::is_shared), [false, false, true]);
    }
    Ok(())
}

#[test]
fn an_export_runs_the_work_that_is_pending_on_it_and_stays_in_place() -> Result<()> {
    for [device, _] in pairs() {
        let mut all: Vec<_> =
            (0..32).map(|it| device.full([1 << 14], it, DType::F32).unwrap()).collect();
        all.iter().try_for_each(Tensor::eval)?;
        let (x, movable) = (all.swap_remove(20), all.swap_remove(10));
        drop(all);
        let (pending, mut lent) = ((&x + 1) * 2, None);
        assert_eq!(launches(&device, || export(&x).map(|it| lent = Some(it))), 1);
        assert_eq!(launches(&device, || pending.eval()), 0);
        device.defragment()?;
        assert_eq!(Some(export(&x)?.address()), lent.map(|it| it.address()));
        assert_eq!((movable.max(..)?.item::<f32>()?, x.is_shared()), (10.0, false));
    }
    Ok(())
}

#[test]
fn a_replay_sees_a_shared_constant_as_it_is_then() -> Result<()> {
    for [owner, borrower] in pairs() {
        let constant = borrowed(&owner.full([4], 3, DType::F32)?, &borrower)?;
        let x = borrower.ones([4], DType::F32)?;
        let mut step = borrower.record(&[&x], &[], |x, _| Ok(vec![&x[0] + &constant]))?;
        assert_eq!(step.run(&[&constant], &mut [])?[0].to_vec::<f32>()?, [6.0; 4]);
    }
    Ok(())
}

#[test]
fn what_cannot_be_an_array_is_refused() {
    let floats = |address, shape: &[usize]| Foreign::new(address, DType::F32, shape);
    for (array, kind) in [
        (floats(0, &[1]), ErrorKind::Argument),
        (floats(4098, &[1]), ErrorKind::Argument),
        (floats(4096, &[2]).strides([1, 1]), ErrorKind::Shape),
        (floats(4096, &[2]).strides([-2000]), ErrorKind::Argument),
        (floats(4096, &[3]).strides([isize::MAX]), ErrorKind::Argument),
    ] {
        // SAFETY: each is refused before its memory matters.
        assert_eq!(unsafe { Tensor::import(array, &Device::cpu()) }.unwrap_err().kind(), kind);
    }
    for settings in settings().into_iter().filter(|it| it.backend.is_some()) {
        let (shares, device, on_host) = (can_share(&settings), Device::with(settings), vec![0f32]);
        // SAFETY: as above.
        let refusal =
            unsafe { Tensor::import(floats(on_host.as_ptr().addr(), &[1]), &device) }.unwrap_err();
        assert_eq!(
            refusal.kind(),
            if shares { ErrorKind::Argument } else { ErrorKind::Unsupported }
        );
        assert_eq!(export(&device.ones([1], DType::F32).unwrap()).is_ok(), shares);
    }
}
