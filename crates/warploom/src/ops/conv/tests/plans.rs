//! Which kernels run, and what is copied.

use crate::DType::*;
use crate::backend::Limits;
use crate::nn::{Conv, MaxPool, Norm};
use crate::testing::{card, kernels, launches, planning, quick_devices};
use crate::{Device, Driver, Result, Tensor};

fn channels_last(device: &Device, [batch, channels, height, width]: [usize; 4]) -> Tensor {
    device.empty([batch, height, width, channels], F16).unwrap().transpose([0, 3, 1, 2]).unwrap()
}

#[test]
fn each_kind_of_layer_gets_its_kernel() {
    for (capability, shallow, deep) in [(90, "halo", "wgmma"), (80, "mma", "mma")] {
        let device = Device::with(card(capability));
        let layer = |input, weight, options: Conv| {
            kernels(channels_last(&device, input).conv2d(&channels_last(&device, weight), options))
        };
        let (maps, padded) = ([64, 64, 56, 56], Conv::new().padding(1));
        assert_eq!(layer(maps, [64, 64, 3, 3], padded.clone()), shallow);
        assert_eq!(layer(maps, [64, 64, 3, 3], padded.clone().stride(2)), deep);
        assert_eq!(layer([64, 128, 28, 28], [128, 128, 3, 3], padded.clone()), deep);
        assert_eq!(
            layer([64, 3, 224, 224], [64, 3, 7, 7], Conv::new().stride(2).padding(3)),
            format!("{shallow} pad")
        );
        assert_eq!(layer(maps, [64, 1, 3, 3], padded.clone().groups(64)), "direct");
        assert_eq!(layer(maps, [64, 16, 3, 3], padded.clone().groups(4)), "mma");
        assert_eq!(layer(maps, [64, 64, 3, 3], padded.clone().dilation(200).padding(200)), "mma");
        assert_eq!(layer([1, 512, 1, 1], [4096, 512, 1, 1], Conv::new()), "few_rows");
        let planes = device.empty(maps, F16).unwrap();
        assert_eq!(
            kernels(planes.conv2d(&channels_last(&device, [64, 64, 3, 3]), padded)),
            format!("{shallow} transpose")
        );
    }
}

#[test]
fn a_chain_stays_channels_last_and_fuses() -> Result<()> {
    let device = Device::with(card(90));
    let (x, w) = (channels_last(&device, [64, 64, 56, 56]), device.empty([64, 64, 3, 3], F16)?);
    let (line, padded) = (device.empty([64], F32)?, Conv::new().padding(1));
    let block = |x: &Tensor| {
        let y = x.conv2d(&w, padded.clone().bias(&line))?.silu()?.conv2d(&w, &padded)?;
        // It ends in a cast, which the next convolution must not take for its own.
        (y * line.reshape([64, 1, 1])? + x).astype(F16)
    };
    let y = block(&block(&x)?)?.max_pool2d(MaxPool::size(3).stride(2))?;
    assert_eq!(kernels(Ok(y)), "direct halo halo halo halo");

    let normed =
        x.conv2d(&w, &padded)?.batch_norm(&line, &line, Norm::new().weight(&line).bias(&line))?;
    assert_eq!(kernels((&device.empty(x.shape(), F16)? + normed).relu()), "halo map");

    let halves = x.split::<2>(1)?;
    let joined =
        Tensor::concatenate([&(&halves[1] * 2), &Tensor::map("x + 1", [("x", &halves[0])])?], 1)?;
    assert!(joined.transpose([0, 2, 3, 1])?.view.layout.is_packed());
    Ok(())
}

#[test]
fn the_store_finishes_a_layer_whatever_reads_it() -> Result<()> {
    let device = Device::cpu();
    let (x, bias) = (channels_last(&device, [2, 8, 9, 9]), device.empty([8], F16)?);
    for groups in [1, 8] {
        let weight = channels_last(&device, [8, 8 / groups, 3, 3]);
        let layer = || x.conv2d(&weight, Conv::new().groups(groups).bias(&bias))?.relu();
        let (turned, reduced) = (layer()?, layer()?.mean([2, 3])?);
        for text in [turned.explain()?, reduced.explain()?] {
            assert!(text.contains("pass 1: conv2d, add, relu\n"), "{text}");
        }
    }
    Ok(())
}

#[test]
fn splits_take_only_the_room_of_operands_that_are_not_copied() -> Result<()> {
    let device = Device::with(card(90));
    let most = |x: &Tensor, weight: &Tensor| -> Result<usize> {
        let y = x.conv2d(weight, Conv::new().padding(1))?;
        let space = device.engine().space("conv2d", &y.view.node);
        Ok(space.iter().map(|it| it.size("SPLITS")).max().unwrap())
    };
    // The input has 98 KiB, the weight 288, and the sums of one split 49.
    let shapes = [[1, 256, 14, 14], [64, 256, 3, 3]];
    let [x, weight] = shapes.map(|shape| channels_last(&device, shape));
    let [planes, unpacked] = shapes.map(|shape| device.empty(shape, F16).unwrap());
    let splits = [most(&x, &weight)?, most(&x, &unpacked)?, most(&planes, &unpacked)?];
    assert_eq!(splits, [6, 2, 1]);
    Ok(())
}

#[test]
fn a_rehearsal_repacks_nothing() -> Result<()> {
    let device = Device::cpu();
    let (x, weight) = (device.empty([4, 9, 9], F32)?, device.empty([4, 4, 3, 3], F32)?);
    let refusal = || Ok(device.tiles(&[&x], None, |tile| tile[0].conv2d(&weight, ())).is_err());
    assert_eq!(launches(&device, refusal), 0);
    Ok(())
}

#[test]
fn where_two_convolutions_meet_each_stores_its_own_norm() -> Result<()> {
    let device = Device::with(planning(Limits { bindings: 16, ..Limits::POINTERS }));
    let (x, line) = (channels_last(&device, [64, 64, 56, 56]), || device.empty([64], F32));
    let layer = || {
        let norm = Norm::new().weight(line()?).bias(line()?);
        x.conv2d(&channels_last(&device, [64, 64, 3, 3]), ())?.batch_norm(&line()?, &line()?, norm)
    };
    // A map makes each norm's scale.
    assert_eq!(kernels((layer()? + layer()?).relu()), "tiled map tiled map");
    Ok(())
}

#[test]
fn a_weight_is_repacked_once_until_it_changes() -> Result<()> {
    for device in quick_devices() {
        let x =
            Tensor::from_slice(&[1.0f32; 36], [1, 3, 3, 4], &device)?.transpose([0, 3, 1, 2])?;
        let mut weights = Tensor::from_slice(&[1.0f32; 144], [2, 2, 4, 3, 3], &device)?;
        let run = |weights: &Tensor, part: usize| {
            let mut result = None;
            let count =
                launches(&device, || result.insert(x.conv2d(&weights.slice(part)?, ())?).eval());
            (count, result.unwrap().to_vec::<f32>().unwrap())
        };
        assert_eq!([0, 0, 1, 0].map(|part| run(&weights, part).0), [2, 1, 2, 1], "{device:?}");
        weights.assign((0, 1), 2)?;
        assert_eq!(run(&weights, 0), (2, vec![36.0, 72.0]));

        // A step keeps the copy of a weight that it captures, and repacks one that it is given.
        let captured = weights.slice(1)?;
        let mut step = device.record(&[&captured], &[], |given, _| {
            Ok(vec![x.conv2d(&captured, ())?, x.conv2d(&given[0], ())?])
        })?;
        let (given, mut results) = (weights.slice(0)?, Vec::new());
        let count = launches(&device, || step.run(&[&given], &mut []).map(|it| results = it));
        assert_eq!(
            [results[0].to_vec::<f32>()?, results[1].to_vec()?],
            [[36.0, 36.0], [36.0, 72.0]]
        );
        assert!(count == 3 || device.info().driver == Driver::Cpu, "{count} launches");
    }
    Ok(())
}

#[test]
fn the_copy_of_a_weight_goes_with_it() -> Result<()> {
    let device = Device::cpu();
    let (x, before) = (device.empty([1, 64, 3, 3], F32)?, device.memory_stats().in_use);
    let weight = device.ones([64, 64, 3, 3], F32)?;
    let unread = x.conv2d(&weight, ())?;
    let held = device.memory_stats().in_use;
    drop((weight, unread));
    assert_eq!(held - device.memory_stats().in_use, 64 * 64 * 9 * 4);
    assert!(device.memory_stats().in_use <= before + 4096);
    Ok(())
}
