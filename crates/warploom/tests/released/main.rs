//! What users wrote and stored with the first release, which every later one must take. Add to it, and change none of it.

use serde_json::Value;
use warploom::profile::Profile;
use warploom::tune::TuningFile;
use warploom::{DType, Device, Grid, Kernel, Operand, Result, Tensor};

/// The CPU, and those that `WARPLOOM_TEST_DEVICES` names or else all.
fn devices() -> Vec<Device> {
    let all = || Device::list().cards.into_iter().flat_map(|card| card.devices).map(|it| it.id());
    let names: Vec<_> = match std::env::var("WARPLOOM_TEST_DEVICES") {
        Ok(names) => names.split(',').chain(["cpu"]).map(String::from).collect(),
        Err(_) => all().collect(),
    };
    names.iter().map(|name| Device::open(name).unwrap()).collect()
}

#[test]
fn users_kernels_give_the_same_results() -> Result<()> {
    let (blocks, particles) =
        (Kernel::new(include_str!("blocks.wgsl"))?, Kernel::new(include_str!("particles.wgsl"))?);
    let [count, shift] =
        ["count", "shift"].map(|it| Kernel::with_entry(include_str!("pixels.wgsl"), it));
    let (count, shift) = (count?, shift?);
    for device in devices() {
        let (values, mut sums) =
            (device.arange(0, 70, 1, DType::F32)?, device.empty([3], DType::F32)?);
        let call = blocks.call().constant("SIZE", 32).input("values", &values);
        call.output("sums", &mut sums).run(Grid::workgroups(3))?;
        assert_eq!(sums.to_vec::<f32>()?, [496.0, 1520.0, 399.0], "{device:?}");

        let mut state = device.arange(0, 8, 1, DType::F32)?;
        let call = particles.call().scalars("turn", [0, 1, -1, 0]).scalar("params.step", 0.5);
        call.scalar("bounce", 1).output("particles", &mut state).run(2)?;
        assert_eq!(
            state.to_vec::<f32>()?,
            [1.5, 2.0, -3.0, 2.0, 0.5, 8.0, -7.0, 6.0],
            "{device:?}"
        );

        let (pixels, mut counts) =
            (device.arange(0, 80, 1, DType::U32)?, device.zeros([4], DType::U32)?);
        let call = count.call().scalars("size", [10, 8]).input("pixels", &pixels);
        call.output("counts", &mut counts).run([10, 8])?;
        assert_eq!(counts.to_vec::<u32>()?, [10, 30, 30, 10], "{device:?}");
        shift.call().input("pixels", &pixels.slice(76..)?).output("next", &mut counts).run(4)?;
        assert_eq!(counts.to_vec::<u32>()?, [77, 78, 79, 79], "{device:?}");
    }
    Ok(())
}

#[test]
fn users_expressions_give_the_same_results() -> Result<()> {
    for device in devices() {
        let x = Tensor::from_slice(&[1u8, 9, 4], [3], &device)?;
        let mixed =
            Tensor::map("mix(f32(x), 5.0, t)", [("x", Operand::from(&x)), ("t", 0.25.into())])?;
        assert_eq!(mixed.to_vec::<f32>()?, [2.0, 8.0, 4.25], "{device:?}");
        let spread = x.generic_filter("return values[COUNT - 1] - values[0];", 3)?;
        assert_eq!(spread.to_vec::<f32>()?, [8.0, 3.0, -5.0], "{device:?}");
    }
    Ok(())
}

#[test]
fn a_tuning_file_opens_whole() -> Result<()> {
    const STORED: &str = include_str!("tuning-1.json");
    let folder = tempfile::tempdir().unwrap();
    let [stored, copy] = ["stored", "copy"].map(|name| TuningFile::at(folder.path().join(name)));
    std::fs::write(stored.path(), STORED).unwrap();
    copy.merge(&stored)?;
    let [stored, copy] = [STORED, &std::fs::read_to_string(copy.path()).unwrap()]
        .map(|text| serde_json::from_str::<Value>(text).unwrap());
    assert_eq!(copy, stored);
    Ok(())
}

/// Whether `whole` has all that `part` has. It may have more fields.
fn holds(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (_, Value::Object(part)) => {
            part.iter().all(|(key, it)| whole.get(key).is_some_and(|own| holds(own, it)))
        }
        (Value::Array(whole), Value::Array(part)) => {
            whole.len() == part.len() && whole.iter().zip(part).all(|(a, b)| holds(a, b))
        }
        (Value::Number(a), Value::Number(b)) => {
            (a.as_f64().unwrap() as f32) == b.as_f64().unwrap() as f32
        }
        _ => whole == part,
    }
}

#[test]
fn a_profile_keeps_its_fields() {
    let stored: Value = serde_json::from_str(include_str!("profile.json")).unwrap();
    let profile: Profile = serde_json::from_value(stored.clone()).unwrap();
    assert!(holds(&serde_json::to_value(&profile).unwrap(), &stored));
}
