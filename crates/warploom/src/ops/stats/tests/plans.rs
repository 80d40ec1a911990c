//! Which kernels run, and what they may take.

use crate::DType::*;
use crate::backend::Limits;
use crate::stats::Histogram;
use crate::testing::{card, kernels, launches, planning, shared_bytes};
use crate::{Device, Result, Tensor};

#[test]
fn each_statistic_takes_the_kernels_that_it_should() -> Result<()> {
    let device = Device::with(card(90));
    let (x, y) = (device.empty([1 << 20], F32)?, device.empty([1 << 20], F32)?);
    let count = |result: Result<Tensor>, kernel: &str| {
        kernels(result).split(' ').filter(|it| it.ends_with(kernel)).count()
    };
    assert_eq!(count(x.argsort(()), "scatter"), 4);
    assert_eq!(count(x.astype(BF16)?.sort(()), "scatter"), 2);
    assert_eq!(count(x.reshape([256, 4096])?.sort(()), ""), 1);
    assert_eq!((count(x.median(..), "select_count"), count(x.median(..), "scatter")), (4, 0));
    assert_eq!(count(Ok(x.top_k(10, ())?.1), "scatter"), 0);
    // Matrix units would round, however large the matrix.
    let matrix = x.reshape([1024, 1024])?;
    assert_eq!(
        (count(matrix.corrcoef(()), "tiled"), count(matrix.astype(F16)?.cov(()), "mma")),
        (1, 0)
    );
    assert_eq!(count(x.mean_squared_error(&y, ..), "map"), 0);
    Ok(())
}

#[test]
fn errors_are_metrics_of_one_pass() -> Result<()> {
    let device = Device::cpu();
    let x = Tensor::from_slice(&[1.0f32, 2.0], [2], &device)?;
    assert_eq!(launches(&device, || x.mean_squared_error(&x.exp()?, ..)?.eval()), 1);
    assert_eq!(launches(&device, || x.mean_absolute_error(&x.exp()?, ..)?.eval()), 1);
    Ok(())
}

#[test]
fn kernels_fit_the_least_shared_memory() -> Result<()> {
    let device = Device::with(planning(Limits { shared_bytes: 16 << 10, ..Limits::POINTERS }));
    for dtype in [F32, F64] {
        let x = device.empty([1 << 16], dtype)?;
        let counts = |bins| x.histogram(Histogram::between(bins, 0.0, 1.0)).map(|it| it.0);
        for result in [x.argsort(())?, x.quantiles(&[0.5; 7], ..)?, counts(4096)?, counts(4097)?] {
            let sources = device.engine().sources(&result.contiguous()?.view.node);
            assert!(sources.iter().all(|source| shared_bytes(source) <= 16 << 10));
        }
    }
    Ok(())
}
