//! Tables in files and in a terminal.

use std::fs;

use super::bits;
use crate::io::{self, Table};
use crate::{DType, Device, Result, Tensor};

fn named(names: [&str; 2]) -> Result<Table> {
    let values = Tensor::from_slice(&[1.0, -0.25, 1e-300, f64::NAN], [2, 2], &Device::cpu())?;
    Table::from(values).with_columns(names)?.with_rows(names)
}

#[test]
fn names_stand_on_both_sides_and_are_never_formulas() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let (path, table) = (folder.path().join("r.CSV"), named(["=1+1", "a, \"é\""])?);
    table.write(&path)?;
    let want = "\u{feff},'=1+1,\"a, \"\"é\"\"\"\n'=1+1,1.0,-0.25\n\"a, \"\"é\"\"\",1e-300,NaN\n";
    assert_eq!(fs::read_to_string(&path).unwrap(), want);
    let back = Table::read(&path, &Device::cpu())?;
    assert_eq!(back.columns(), table.columns());
    assert_eq!(bits(&back.values().to_vec()?), bits(&table.values().to_vec()?));

    let numbered = Table::from(table.values().clone()).with_columns(["0.5", "400"])?;
    numbered.write(&path)?;
    assert_eq!(Table::read(&path, &Device::cpu())?.columns(), numbered.columns());

    named(["@a", " -b"])?.write(path.with_extension("tsv"))?;
    assert!(
        fs::read_to_string(path.with_extension("tsv")).unwrap().starts_with("\t'@a\t' -b\n'@a\t")
    );
    Ok(())
}

#[test]
fn any_tensor_of_two_axes_or_fewer_is_a_table() -> Result<()> {
    let (folder, device) = (tempfile::tempdir().unwrap(), Device::cpu());
    let path = folder.path().join("x.csv");
    let text =
        |tensor: Tensor| io::write(&path, &tensor).map(|()| fs::read_to_string(&path).unwrap());
    assert_eq!(text(device.full([], 0.1, DType::F32)?)?, "0.1\n");
    assert_eq!(text(device.full([1, 2], i64::MAX, DType::I64)?)?, format!("{0},{0}\n", i64::MAX));
    assert_eq!(text(device.ones([2], DType::Bool)?)?, "1\n1\n");
    assert!(
        text(device.ones([1, 1, 1], DType::U8)?)
            .unwrap_err()
            .message()
            .contains("two axes at most")
    );
    assert_eq!(io::read(&path, &device)?.shape(), [2, 1]);
    Ok(())
}

#[test]
fn a_terminal_shows_the_names_and_abridges() -> Result<()> {
    let table = named(["height", "w\u{1b}"])?;
    let table = Table { values: table.values.round()?, ..table };
    assert_eq!(
        table.to_string(),
        "        height    w \nheight     1.0  -0.0\nw          0.0   nan"
    );
    let long = Table::from(Device::cpu().arange(0, 2100, 1, DType::I32)?.reshape([100, 21])?)
        .with_columns(0..21)?;
    let lines: Vec<_> = long.to_string().lines().map(String::from).collect();
    assert_eq!(
        (lines.len(), &*lines[11]),
        (12, "2079  2080  2081  2082  ...  2096  2097  2098  2099")
    );
    assert_eq!(
        long.with_rows(["one"]).unwrap_err().message(),
        "table: 1 names do not fit the rows of [100, 21]"
    );
    Ok(())
}
