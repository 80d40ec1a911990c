//! `Tensor::map`. The self-test's table holds its values to the reference.

use crate::testing::{devices, launches};
use crate::{DType, Device, ErrorKind, Operand, Tensor, f16};

#[test]
fn work_before_and_after_fuses_in() {
    for device in devices() {
        let x = Tensor::from_slice(&[1.0f32, 2.0, 3.0], [3], &device).unwrap();
        let column = x.reshape([3, 1]).unwrap() * 10;
        let y = Tensor::map("max(a, b - 18.0)", [("a", &x + 1), ("b", column)]).unwrap() * 2;
        assert_eq!((device.kernel_stats().launches, launches(&device, || y.eval())), (0, 1));
        assert_eq!(y.to_vec::<f32>().unwrap(), [4.0, 6.0, 8.0, 4.0, 6.0, 8.0, 24.0, 24.0, 24.0]);
    }
}

#[test]
fn expressions_are_told_apart_and_numbers_are_not() {
    for device in devices() {
        let x = Tensor::from_slice(&[7], [1], &device).unwrap();
        let value = |text, k: i32| {
            Tensor::map(text, [("x", Operand::from(&x)), ("k", k.into())])
                .unwrap()
                .item::<i32>()
                .unwrap()
        };
        assert_eq!([value("x + k", 1), value("x - k", 1), value("x + k", 5)], [8, 6, 12]);
        assert!(device.kernel_stats().compiled <= 2);
    }
}

#[test]
fn an_expression_is_as_safe_as_a_kernel() {
    for device in devices() {
        let x = Tensor::from_slice(&[0, 1, -7, 1 << 30], [4], &device).unwrap();
        let y = Tensor::map("array(10, 20, 30)[x] + 7 % x + 100 * (x / x) // comment", [("x", &x)])
            .unwrap();
        assert_eq!(y.to_vec::<i32>().unwrap(), [10, 120, 130, 137]);
    }
}

#[test]
fn the_result_has_the_type_of_the_expression() {
    for device in devices() {
        let bytes = Tensor::from_slice(&[200u8, 3], [2], &device).unwrap();
        let map = |text| Tensor::map(text, [("x", &bytes)]).unwrap();
        assert_eq!(map("x * 2").to_vec::<u32>().unwrap(), [400, 6]);
        assert_eq!(map("x > 100").to_vec::<bool>().unwrap(), [true, false]);
        assert_eq!(map("f16(x) / 2").to_vec::<f16>().unwrap(), [100.0, 1.5].map(f16::from_f32));
        assert_eq!(
            Tensor::map("x", [("x", device.zeros([0, 2], DType::BF16).unwrap())]).unwrap().dtype(),
            DType::BF16
        );
    }
}

#[test]
fn twelve_inputs_fit_with_work_on_each() {
    let names = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"];
    for device in devices() {
        let leaf = || Tensor::from_slice(&[1.0f32], [1], &device).unwrap();
        let inputs = names.map(|name| (name, (0..7).fold(leaf(), |sum, _| sum + leaf())));
        assert_eq!(Tensor::map(&names.join("+"), inputs).unwrap().item::<f32>().unwrap(), 96.0);
    }
}

#[test]
fn a_mistake_is_reported_at_the_call() {
    let x = Device::cpu().zeros([2], DType::F32).unwrap();
    for (text, name, kind, message) in [
        (
            "x +\n  2 * y",
            "x",
            ErrorKind::Source,
            "map: 2:7: no definition in scope for identifier: `y`",
        ),
        ("x + 1u", "x", ErrorKind::Source, "map: 1:"),
        ("", "x", ErrorKind::Source, "map: 1:1:"),
        ("vec2(x, x)", "x", ErrorKind::Source, "gives vec2<f32>, not one number"),
        ("x; } fn load() {", "x", ErrorKind::Source, "cannot hold `;`"),
        ("subgroupAdd(x)", "x", ErrorKind::Unsupported, "does not support subgroups"),
        ("u64(x)", "x", ErrorKind::DType, "no tensor holds u64"),
        ("1.0", "x y", ErrorKind::Argument, "is not a name"),
    ] {
        let error = Tensor::map(text, [(name, &x)]).unwrap_err();
        assert!(error.kind() == kind && error.message().contains(message), "{text}: {error:?}");
    }
    assert_eq!(Tensor::map("x", [("x", 1.0)]).unwrap_err().kind(), ErrorKind::Argument);
    let longer = x.device().zeros([3], DType::F32).unwrap();
    assert_eq!(Tensor::map("x", [("x", &x), ("y", &longer)]).unwrap_err().kind(), ErrorKind::Shape);
}
