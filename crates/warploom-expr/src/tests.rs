use warploom::io::{Csv, Table};
use warploom::{DType, Device, Tensor};

use crate::parser::{MOST_NESTING, parse};
use crate::{Error, Expression, Inputs, functions, is_name};

fn run(text: &str) -> Result<Tensor, Error> {
    tabulate(text).map(|table| table.values().clone())
}

/// Evaluates with `x` as [[0, 1, 2], [3, 4, 5]] in f32, `u` as [250, 3] in u8, both in `file`, and a table `t`.
fn tabulate(text: &str) -> Result<Table, Error> {
    let device = Device::cpu();
    let x = (
        "x".to_owned(),
        Tensor::from_slice(&[0f32, 1.0, 2.0, 3.0, 4.0, 5.0], [2, 3], &device).unwrap(),
    );
    let u = ("fc.bias".to_owned(), Tensor::from_slice(&[250u8, 3], [2], &device).unwrap());
    let inputs = Inputs::from([
        ("x".into(), vec![x.clone()].into()),
        ("u".into(), vec![u.clone()].into()),
        ("file".into(), vec![x, u].into()),
        ("t".into(), Csv::new().parse("height,age,id\n1,2,3\n4,6,9\n", &device).unwrap().into()),
    ]);
    Expression::parse(text)?.tabulate(&inputs, &Device::cpu())
}

#[test]
fn expressions_mean_what_they_do_in_python() {
    for (text, want) in [
        ("1 + 2 * 3 - 4 / 8", &[6.5][..]),
        ("-2 ** 2", &[-4.0]),
        ("2 ** 3 ** 2", &[512.0]),
        ("2 ** -1", &[0.5]),
        ("[2 ** 62 * 2 > 0, -(2 ** 62) * 2 < 0, 9223372036854775807 + 1 > 0]", &[1.0; 3]),
        ("astype([16777217, 0.5], 'int64') - 16777216", &[1.0, -16777216.0]),
        ("rms_norm([3.0, 3.0], weight=None, eps=0)", &[1.0, 1.0]),
        ("3000000000 * 4000000000 / 1e19", &[f64::from(1.2f32)]),
        (
            "[-7 // 2, -7 % 3, 7.5 // -2, 1_000, 0x10, .5e1, 1.]",
            &[-4.0, 2.0, -4.0, 1000.0, 16.0, 5.0, 1.0],
        ),
        ("1 | 2 & 3 ^ 8 == 11", &[1.0]),
        ("x[1, ::-1]", &[5.0, 4.0, 3.0]),
        ("x.T[-1]", &[2.0, 5.0]),
        ("x[..., None, 1:99][0, 0]", &[1.0, 2.0]),
        ("x[5:]", &[]),
        ("10 - x[0]", &[10.0, 9.0, 8.0]),
        ("(1 < x[0]) | ~(x[0] >= 1)", &[1.0, 0.0, 1.0]),
        ("x @ [1, 1, 1]", &[3.0, 12.0]),
        ("linear(x, x, [1, 2])", &[6.0, 16.0, 15.0, 52.0]),
        ("matmul(x, x.T, scale_a=[1.0, 2.0], scale_b=0.5)", &[2.5, 7.0, 14.0, 50.0]),
        ("matmul([1.001], [1.], 'bf16') + matmul([2.], [1.], precision=1e-3)", &[3.0]),
        ("ones(32) @ quantize(full((1, 32), 7), 4, 32).T", &[224.0]),
        (
            "dequantize(quantize(arange(96, 128)[None], bits=8, group_size=32))[0, :2]",
            &[96.0, 97.0],
        ),
        ("u + 10", &[4.0, 13.0]),
        ("u < 300", &[1.0, 1.0]),
        ("file['fc.bias'][1] + x['x'][0, 1]", &[4.0]),
        ("sum(x, 1, keepdims=True) / x.shape[-1]", &[1.0, 4.0]),
        ("var(x, axis=0, ddof=1)", &[4.5, 4.5, 4.5]),
        ("clip(x[0], max=1) + maximum(1, x[0])", &[1.0, 2.0, 3.0]),
        ("where(x[0] > 0, 1, -1)", &[-1.0, 1.0, 1.0]),
        ("map('mix(a, b, t)', a=x[0], b=x[1], t=0.5)", &[1.5, 2.5, 3.5]),
        ("take(x, [5, -6])", &[5.0, 0.0]),
        ("concatenate([u, arange(1, 0, -0.5)])", &[250.0, 3.0, 1.0, 0.5]),
        ("astype(1 / 3, 'float64') * 3 + ones(1, dtype='float64') * sqrt(2) - 2 ** 0.5", &[1.0]),
        ("rand(2, seed=1) == rand((2,), seed=1)", &[1.0, 1.0]),
        ("max(rand(9) != rand(9))", &[1.0]),
        ("maximum_filter(x, 2, origin=-1, mode='wrap', axes=1)[0]", &[1.0, 2.0, 2.0]),
        ("correlate(x, [[1, 10]], 'constant', 7)[1]", &[37.0, 43.0, 54.0]),
        ("median_filter(x, footprint=[[1, 0, 1]])[0]", &[1.0, 2.0, 2.0]),
        ("binary_dilation(x == 0, iterations=2)[1]", &[1.0, 1.0, 0.0]),
        ("label(x % 2 == 0, ones((3, 3)))[0] + label(x % 2 == 0)[0]", &[2.0, 0.0, 3.0]),
        ("distance_transform_edt(x, (3, 2))[1, ::2]", &[3.0, 5.0]),
        ("zoom(x, (1, 1.7), order=1)[0]", &[0.0, 0.5, 1.0, 1.5, 2.0]),
        ("generic_filter(x, 'return values[0] * values[1];', (1, 2))[1]", &[9.0, 12.0, 20.0]),
        ("sort(x, None, descending=True)[:2] + argsort(-x, 0)[:, 0]", &[6.0, 4.0]),
        ("top_k(x, 2)[0][1] + top_k(x, 2, largest=False)[1][0]", &[5.0, 5.0]),
        ("cumsum(x)[-1] + rankdata([5, nan, 1], nan_policy='omit')[::2]", &[17.0, 16.0]),
        ("quantile(x, [0.25, 1], axis=1)[0] + median(x)", &[3.0, 6.0]),
        (
            "histogram(x, 2) + histogram(x, [0, 1, 9]) + histogram_bin_edges(x, 1, (0, 8))",
            &[4.0, 16.0],
        ),
        ("cov(x[0], 2 * x[1], ddof=0)[1] * 3 / 4 + cov(x, rowvar=False)[0, 1]", &[5.5, 6.5]),
        ("corrcoef([1, 2, 4], [1, 3, 2], method='spearman')[0]", &[1.0, 0.5]),
        ("cdist(x, x, 'sqeuclidean')[0] + mean_absolute_error(x[0], x[1])", &[3.0, 30.0]),
    ] {
        let got: Vec<f64> = run(text).unwrap().astype(DType::F64).unwrap().to_vec().unwrap();
        assert_eq!(got.len(), want.len(), "{text}");
        assert!(
            got.iter().zip(want).all(|(got, want)| (got - want).abs() < 1e-15),
            "{text}: {got:?}"
        );
    }
}

#[test]
fn bare_numbers_take_the_tensors_dtype() {
    assert_eq!(run("astype(x, 'float16') * sqrt(2) + 1 / 3").unwrap().dtype(), DType::F16);
    assert_eq!(run("u * (2 + 1)").unwrap().dtype(), DType::U8);
}

#[test]
fn an_error_names_its_cause() {
    for (text, want) in [
        ("sofmax(x)", "did you mean \"softmax\"?"),
        ("sum(x, axes=0)", "did you mean \"axis\"?"),
        ("flie", "did you mean \"file\"?"),
        ("file['fc.bais']", "did you mean \"fc.bias\"?"),
        ("top_k(x, 1)", "a pair, of float32 and int64; pick [0] or [1]"),
        ("split(x, 2, axis=5)", "split: axis 5 is out of range"),
        ("file + 1", "holds 2 tensors"),
        ("sum()", "x is missing"),
        ("sum(x, 0, x=x)", "x is given twice"),
        ("abs(x, x)", "too many"),
        ("sum(axis=0, x)", "follows a keyword"),
        ("sum(x, axis=1.5)", "expected an integer, not 1.5"),
        ("zeros(-1)", "not negative"),
        ("x[2]", "index 2 is out of range for axis 0 of size 2"),
        ("matmul(x, x.T, 'fast')", "'exact', 'tf32', 'bf16' or a relative error"),
        ("quantize(x, 5)", "expected 4 or 8"),
        ("quantize(ones((1, 128))) + 1", "the right operand of matmul or linear"),
        ("matmul(x, x.T, True)", "a relative error, not True"),
        ("median_filter(x)", "needs a size or a footprint"),
        ("median_filter(x, 3, x)", "not both"),
        ("gaussian_filter(x, 1, mode='edge')", "unknown mode \"edge\""),
        ("cdist(x, x, 'manhattan')", "metric to be 'euclidean' or 'sqeuclidean' or"),
        ("corrcoef(x[0], x[:, 0])", "as many observations, not the shapes [3] and [2]"),
        ("histogram(x, [0, 1], (0, 1))", "not both"),
        ("t['hieght']", "did you mean \"height\"?"),
        ("(x + 1)['a']", "have no names"),
        ("x[::0]", "step cannot be zero"),
        ("x[u]", "use take"),
        ("0 < x < 1", "do not chain"),
        ("x > 0 and x < 1", "use & and |"),
        ("x.sum()", "write sum(x)"),
        ("[[1], [2, 3]]", "differ in length"),
        ("'x'", "expected a tensor"),
        ("(x", "the expression ends"),
        ("", "the expression ends"),
        ("'é", "never closed"),
        ("x € 1", "no meaning"),
        ("99999999999999999999", "64 bits"),
    ] {
        let error = run(text).unwrap_err().to_string();
        assert!(error.contains(want), "{text}: {error}");
    }
}

#[test]
fn an_error_points_at_its_place() {
    assert_eq!(
        run("1 + (x @ x)").unwrap_err().to_string(),
        "matmul: inner sizes differ: [2, 3] @ [2, 3]\n    1 + (x @ x)\n           ^"
    );
}

#[test]
fn nesting_is_limited_and_length_is_not() {
    for (open, close) in [("(", ")"), ("-", ""), ("abs(", ")"), ("1 ** ", ""), ("x[0, 0] + (", ")")]
    {
        let nested = |depth: usize| format!("{}1{}", open.repeat(depth), close.repeat(depth));
        assert!(run(&nested(MOST_NESTING - 1)).is_ok(), "{open}");
        assert!(run(&nested(100_000)).unwrap_err().to_string().contains("nests more than 64 deep"));
    }
    assert_eq!(
        run(&format!("x[0, 1]{}", " + 1".repeat(20_000))).unwrap().item::<f32>().unwrap(),
        20_001.0
    );
    assert_eq!(run(&format!("x{}", ".T".repeat(20_001))).unwrap().shape(), [3, 2]);
}

#[test]
fn every_default_parses() {
    for (name, default) in functions().flat_map(|function| function.parameters()) {
        assert!(
            is_name(name.trim_start_matches('*')) && default.is_none_or(|text| parse(text).is_ok()),
            "{name}"
        );
    }
    assert!(!is_name("nan") && !is_name("(x)") && !is_name("2x"));
}

#[test]
fn names_follow_the_values_while_they_mean_the_same() {
    const ALL: &str = "height age id";
    for (text, rows, columns) in [
        ("(t - mean(t, 0)) / std(t, 0, keepdims=True)", "", ALL),
        ("corrcoef(log(t), rowvar=False)", ALL, ALL),
        ("cov(t[:, ::-2].T)", "id height", "id height"),
        ("cdist(t[['age', 'height']].T, t.T)", "age height", ALL),
        ("quantile(t, [0.25, 1], 0)", "0.25 1", ALL),
        ("histogram(t, 2, axis=0)", ALL, ""),
        ("sort(t, 0)[-1, None, ...]", "", ALL),
        ("corrcoef(t.T)['age']", "", ALL),
        ("corrcoef(t['id'], t['age'])", "id age", "id age"),
        ("cov(t[['id']], t[:, :1], rowvar=False)", "id height", "id height"),
        ("pearsonr(t[['age']], t)", "", ALL),
        ("top_k(transpose(t, (1, 0)), 1)[0]", ALL, ""),
        ("quantile(t, arange(2), 0)", "0 1", ALL),
        ("corrcoef(t['id'], t['age'] + 1)", "", ""),
        ("sort(t)", "", ""),
        ("sum(t, 1)", "", ""),
        ("corrcoef(t)", "", ""),
        ("t + t[:, ::-1]", "", ""),
        ("flip(t, 1)", "", ""),
    ] {
        let table = tabulate(text).unwrap();
        assert_eq!([table.rows().join(" "), table.columns().join(" ")], [rows, columns], "{text}");
    }
    assert_eq!(run("t['age'] + t[['id']][:, 0]").unwrap().to_vec::<f64>().unwrap(), [5.0, 15.0]);
}

/// An expression of integers with only the brackets that Python needs, how tightly it binds, and its value.
fn drawn(random: &mut fastrand::Rng, depth: usize) -> (String, usize, i64) {
    type Operator = (&'static str, usize, fn(i64, i64) -> i64);
    const OPERATORS: [Operator; 8] = [
        ("|", 0, |a, b| a | b),
        ("^", 1, |a, b| a ^ b),
        ("&", 2, |a, b| a & b),
        ("+", 3, |a, b| a + b),
        ("-", 3, |a, b| a - b),
        ("*", 4, |a, b| a * b),
        ("//", 4, |a, b| if b == 0 { 0 } else { (a * b.signum()).div_euclid(b.abs()) }),
        ("%", 4, |a, b| if b == 0 { 0 } else { (a * b.signum()).rem_euclid(b.abs()) * b.signum() }),
    ];
    let operand = |random: &mut fastrand::Rng, least: usize| {
        let (text, level, value) = drawn(random, depth - 1);
        (if level < least { format!("({text})") } else { text }, value)
    };
    match if depth == 0 { 0 } else { random.usize(..8) } {
        0 => {
            let value = random.i64(0..10);
            (if random.bool() { value.to_string() } else { format!("{value:#x}") }, 7, value)
        }
        1 => {
            let (text, value) = operand(random, 5);
            if random.bool() {
                (format!("-{text}"), 5, -value)
            } else {
                (format!("~{text}"), 5, !value)
            }
        }
        2 => {
            let (text, value) = operand(random, 7);
            (format!("{text}**2"), 6, value * value)
        }
        _ => {
            let (symbol, level, apply) = OPERATORS[random.usize(..OPERATORS.len())];
            let ((left, a), (right, b)) = (operand(random, level), operand(random, level + 1));
            let gap = ["", " ", "\n\t"][random.usize(..3)];
            (format!("{left}{gap}{symbol}{gap}{right}"), level, apply(a, b))
        }
    }
}

#[test]
fn drawn_expressions_group_as_in_python() {
    for seed in 0..300 {
        let (text, _, want) = drawn(&mut fastrand::Rng::with_seed(seed), 4);
        assert_eq!(run(&text).unwrap().item::<i64>().unwrap(), want, "seed {seed}: {text}");
    }
}

#[test]
fn any_tokens_give_a_value_or_an_error_with_its_place() {
    let tokens: Vec<_> = "x t u 1 0 2.5 'age' None ( ) ( ) [ ] , , : ... .T - ** @ < = axis sum( sort( cov( é ' . 1e".split(' ').collect();
    let mut values = 0;
    for seed in 0..3000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let text: String =
            (0..random.usize(1..8)).map(|_| tokens[random.usize(..tokens.len())]).collect();
        match tabulate(&text) {
            Ok(table) => values += usize::from(!table.to_string().is_empty()),
            Err(error) => assert!(error.to_string().ends_with('^'), "seed {seed}: {error}"),
        }
    }
    assert!(values > 100);
}
