//! What each kind of file reads as, and what is said of it.

use super::{bits, read};
use crate::io::{Csv, Decimal};

const NAN: f64 = f64::NAN;

#[track_caller]
fn check(options: &Csv, text: impl AsRef<[u8]>, names: &str, values: &[f64], notices: &[&str]) {
    let shown =
        String::from_utf8_lossy(&text.as_ref()[..text.as_ref().len().min(200)]).into_owned();
    let got = read(options, text).unwrap_or_else(|error| panic!("{shown:?}: {error}"));
    assert_eq!(
        (got.0.join("|"), got.2),
        (names.into(), notices.iter().map(ToString::to_string).collect()),
        "{shown:?}"
    );
    assert_eq!(bits(&got.1), bits(values), "{shown:?}: {:?}", got.1);
}

#[test]
fn dialects_and_numbers_are_told_from_the_file() {
    #[rustfmt::skip]
    let cases: &[(&str, &str, &[f64])] = &[
        ("1,5\n2,5", "", &[1.0, 5.0, 2.0, 5.0]),
        ("1,5;2\r3;-4,25\r", "", &[1.5, 2.0, 3.0, -4.25]),
        ("1,5 2,5\n3 4\n", "", &[1.5, 2.5, 3.0, 4.0]),
        ("  a \t b\n  1   2\n\n 30\t4 \n", "a|b", &[1.0, 2.0, 30.0, 4.0]),
        ("\"a b\" c\n1 2\n", "a b|c", &[1.0, 2.0]),
        ("# x y\n1e0 2E+1\n", "x|y", &[1.0, 20.0]),
        ("a|b\n1|2\n", "a|b", &[1.0, 2.0]),
        ("sep=;\na,b;c\n1,5;2\n", "a,b|c", &[1.5, 2.0]),
        ("\"a, in cm\", \"b, in kg\"\n1.5, \"6,000.5\"\n", "a, in cm|b, in kg", &[1.5, 6000.5]),
        ("\"two\nlines\",\"a \"\"b\"\"\"\n1,2\n", "two\nlines|a \"b\"", &[1.0, 2.0]),
        ("a,b,\n1,2,\n3,4\n,,\n", "a|b", &[1.0, 2.0, 3.0, 4.0]),
        ("a,b\n1,2,\n3,4,\n", "a|b", &[1.0, 2.0, 3.0, 4.0]),
        (",a,b\n,1,2\n\u{1a}", "a|b", &[1.0, 2.0]),
        ("a;b\n1.234,5;1.250\n", "a|b", &[1234.5, 1250.0]),
        ("a;b\n1.25;1.250\n", "a|b", &[1.25, 1.25]),
        ("a,b\n1.250,2.500\n", "a|b", &[1.25, 2.5]),
        ("a;b;c\n1 234,5;1\u{202f}234\u{202f}567;\u{2212}1'000\n", "a|b|c", &[1234.5, 1_234_567.0, -1000.0]),
        ("a\tb\n1,23,456.5\t1,234,567\n", "a|b", &[123_456.5, 1_234_567.0]),
        ("a;b\n1,5E+03;0,12345678901234567\n", "a|b", &[1500.0, 0.123_456_789_012_345_66]),
        ("x\n1,5\n2\n", "x", &[1.5, 2.0]),
        ("Height (cm)\n180\n165.5\n", "Height (cm)", &[180.0, 165.5]),
        ("a,b,c\n,n/a,#N/A\n+.5,-Inf,-0\n", "a|b|c", &[NAN, NAN, NAN, 0.5, f64::NEG_INFINITY, -0.0]),
        ("a,b\n1,\n2,\n", "a|b", &[1.0, NAN, 2.0, NAN]),
        ("a\n\"\"\n1\n\n\"\"\n", "a", &[NAN, 1.0, NAN]),
        ("# of cases,Na\n1,2\n", "# of cases|Na", &[1.0, 2.0]),
        ("\"10\",\"5\"\n1,2\n", "10|5", &[1.0, 2.0]),
        ("NA,1\n2,3\n", "", &[NAN, 1.0, 2.0, 3.0]),
    ];
    cases.iter().for_each(|(text, names, values)| check(&Csv::new(), text, names, values, &[]));
}

#[test]
fn encodings_give_the_same_names() {
    let text = "Größe;€\r\n1,5;2\r\n";
    let units = |text: &str, bytes: fn(u16) -> [u8; 2]| {
        text.encode_utf16().flat_map(bytes).collect::<Vec<_>>()
    };
    let marked = format!("\u{feff}{text}");
    let latin = b"Gr\xf6\xdfe;\x80\r\n1,5;2\r\n".to_vec();
    let wide =
        [text, &marked].map(|text| [units(text, u16::to_le_bytes), units(text, u16::to_be_bytes)]);
    for bytes in wide.concat().into_iter().chain([latin, marked.into()]) {
        check(&Csv::new(), bytes, "Größe|€", &[1.5, 2.0], &[]);
    }
}

#[test]
fn what_is_left_out_or_assumed_is_said() {
    let (title, named) = (
        "row 1 is passed over as a title",
        "column 1 (\"id\") is left out, being mostly not numbers",
    );
    let index = "column 1 has no name, and may be an index; it is kept";
    let numbered = "row 1 is taken for the columns' names, though it has numbers";
    #[rustfmt::skip]
    let cases: &[(&str, &str, &[f64], &[&str])] = &[
        ("Report 2024,,\na,b,c\n1,2,3\n", "a|b|c", &[1.0, 2.0, 3.0], &[title]),
        ("Run,7\nSite,north\n\na,b,c\n1,2,3\n4,5,6\n", "a|b|c", &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], &["row 1 is passed over as a title, with 1 more"]),
        ("My readings\n\na b\n1 2\n", "a|b", &[1.0, 2.0], &[title]),
        ("Readings for May\n\n1,2\n3,4\n", "", &[1.0, 2.0, 3.0, 4.0], &[title]),
        ("a,b\n-,-\n1,2\n", "a|b", &[1.0, 2.0], &["row 2 is passed over as the columns' units"]),
        ("a,b\ncm,kg\n1,2\n", "a|b", &[1.0, 2.0], &["row 2 is passed over as the columns' units"]),
        ("id,a\nRoom 101,5\n7,6\nRoom 103,7\n", "a", &[5.0, 6.0, 7.0], &[named]),
        ("a id b\n1,5 x 2,5\n", "a|b", &[1.5, 2.5], &["column 2 (\"id\") is left out, being mostly not numbers"]),
        ("ann,1\nbob,2\n", "", &[1.0, 2.0], &["column 1 is left out, being mostly not numbers"]),
        ("\"a\" \"b\"\n\"x\" 1 2\n\"y\" 3 4\n", "a|b", &[1.0, 2.0, 3.0, 4.0], &["column 1 is left out, being mostly not numbers"]),
        ("id,2019,2020\nPeru,1.5,2\n", "2019|2020", &[1.5, 2.0], &[numbered, named]),
        (",0,1\n0,5,6\n1,7,8\n", "|0|1", &[0.0, 5.0, 6.0, 1.0, 7.0, 8.0], &[numbered, index]),
        (",0\n0,5\n", "|0", &[0.0, 5.0], &[numbered, index]),
        ("2021,2020\n1,2\n", "2021|2020", &[1.0, 2.0], &[numbered]),
        ("id,2020\nPeru,2\n", "2020", &[2.0], &[numbered, named]),
        ("id,400,410\nA,0.5,1\nB,2,0.5\n", "400|410", &[0.5, 1.0, 2.0, 0.5], &[numbered, named]),
        ("0,1,2\n0.5,1,1\n2,0.5,1\n", "0|1|2", &[0.5, 1.0, 1.0, 2.0, 0.5, 1.0], &[numbered]),
        ("0,1\n7,3\n", "", &[0.0, 1.0, 7.0, 3.0], &["row 1 is read as numbers; if those are the columns' names, set the option header"]),
        ("Rate,1000\nGain,2\n\nt,v\n0,1\n", "t|v", &[0.0, 1.0], &["row 1 is passed over as a title, with 1 more"]),
        ("Report 2024\nx y\n1 2\n", "x|y", &[1.0, 2.0], &[title]),
        ("# by Bob\n# x y\n1 2\n# end\n", "x|y", &[1.0, 2.0], &[title, "row 4 is passed over as a comment"]),
        ("id,a,b\nUTC,m/s^2,[any]\nx,1,2\n", "a|b", &[1.0, 2.0], &["row 2 is passed over as the columns' units", named]),
        ("a,b\n1,2\n,\n,\n3,4\n", "a|b", &[1.0, 2.0, 3.0, 4.0], &["row 3 has only empty cells, and is passed over (and 1 more such)"]),
        ("id,a\nx,1\nSource: y,\n", "a", &[1.0, NAN], &["row 3 has words but no number, and is read as NaN", named]),
        ("id,a\n\"x,1\ny,2\n\"z,3\n", "a", &[3.0], &["row 2 has a quoted cell that runs over what look like further rows; check its quotes", named]),
        ("1.234,5\n2.345,25\n", "", &[1.234, 5.0, 2.345, 25.0], &["row 1, column 1: \"1.234,5\" is read as several numbers, but could be one; set the option delimiter: to ';' for one column"]),
        ("a,,b\n1,,2\n", "a|b", &[1.0, 2.0], &["column 2 is left out, being empty"]),
        ("id,a\nx,1\nTotal,1\n", "a", &[1.0, 1.0], &["row 3 is read like any other, though it looks like a total", named]),
        ("a\tb\n1.250\t3\n", "a|b", &[1.25, 3.0], &["row 2, column 1 (\"a\"): \"1.250\" is read with a decimal point; if the point parts thousands, set the option decimal"]),
    ];
    cases.iter().for_each(|(text, names, values, notices)| {
        check(&Csv::new(), text, names, values, notices)
    });
}

#[test]
fn each_option_settles_its_question() {
    let new = Csv::new;
    check(&new().decimal(Decimal::Comma), "a;b\n1.250;2,500\n", "a|b", &[1250.0, 2.5], &[]);
    check(&new().decimal(Decimal::Point), "a;b\n1.250;2,500\n", "a|b", &[1.25, 2500.0], &[]);
    check(&new().delimiter(';'), "x\n1,5\n2,25\n", "x", &[1.5, 2.25], &[]);
    check(&new().delimiter(':'), "1:2\n", "", &[1.0, 2.0], &[]);
    check(&new().header(true), "10,20\n1,2\n", "10|20", &[1.0, 2.0], &[]);
    check(
        &new().header(false),
        "x,2019,2020\ny,1,2\n",
        "",
        &[2019.0, 2020.0, 1.0, 2.0],
        &["column 1 is left out, being mostly not numbers"],
    );
    check(&new().skip_rows(2), "7,8\r\n\r\na,b\r\n1,2\r\n", "a|b", &[1.0, 2.0], &[]);
    check(&new().missing([-9999]), "a\n-9.999\n0.5\n-9999\n", "a", &[-9.999, 0.5, NAN], &[]);
    check(&new().missing([-9999]), "a;b\n-9.999;1\n0,5;2\n", "a|b", &[NAN, 1.0, 0.5, 2.0], &[]);
    check(
        &new().missing(["-999", "n.d."]),
        "a,b\n-999.0,n.d.\n1,2\n",
        "a|b",
        &[NAN, NAN, 1.0, 2.0],
        &[],
    );
}

#[test]
fn a_late_cell_corrects_the_guess() {
    // Several batches, in which the second column turns out to be numbers, and the first to have thousands.
    let text =
        format!("a;b\n{}{}0,5;2\n", "1.250;none yet\n".repeat(9000), "1.250;2\n".repeat(9000));
    let error = read(&Csv::new(), &text).unwrap_err();
    assert!(
        error.message().starts_with("row 2, column 2 (\"b\"): \"none yet\" is not a number"),
        "{error}"
    );
    let want = [[1250.0, NAN].repeat(9000), [1250.0, 2.0].repeat(9000), vec![0.5, 2.0]].concat();
    check(&Csv::new().missing(["none yet"]), &text, "a|b", &want, &[]);
    let text = format!("{}3,4\n", "1,\n".repeat(30_000));
    check(&Csv::new(), text, "", &[[1.0, NAN].repeat(30_000), vec![3.0, 4.0]].concat(), &[]);
}

#[test]
fn an_error_names_the_row_and_the_column() {
    let later = ". If the table starts elsewhere, set the option skip_rows or the option header";
    let advice = "mend it, or name it in the option missing";
    #[rustfmt::skip]
    let cases = [
        ("a,width\r\n1,2\r\n\r\n5,6o\r\n7,8\r\n", format!("row 4, column 2 (\"width\"): \"6o\" is not a number; {advice}")),
        ("1,6o\n2,3\n4,5\n", format!("row 1, column 2: \"6o\" is not a number; {advice}{later}")),
        ("id,a\nx,oops\ny,2\nz,3\n", format!("row 2, column 2 (\"a\"): \"oops\" is not a number; {advice}{later}")),
        ("a,b\n1,2\n1e999,3\n", format!("row 3, column 1 (\"a\"): \"1e999\" is not a number; {advice}")),
        ("a,b\n1,2\na,b\n3,4\n", format!("row 3, column 1 (\"a\"): \"a\" is not a number; {advice}")),
        ("a,b\r1,2\r3\r4\r5\r", "row 3, column 2 (\"b\") is missing: the row has 1 cell, and the header has 2".into()),
        ("a,b,c\n1,2\n3,4\n", "row 2, column 3 (\"c\") is missing: the row has 2 cells, and the header has 3".to_owned() + later),
        ("a,b\n1,2,3\n4,5,6\n", "row 2, column 3 is one too many: the row has 3 cells, and the header has 2".to_owned() + later),
        ("1,2\n3,4,5\n6,7,8\n", "row 1, column 3 is missing: the row has 2 cells, and other rows have 3".to_owned() + later),
        ("id,a,b\nx,1,250,3\n", "row 2, column 4 is one too many: the row has 4 cells, and the header has 3".to_owned() + later),
        ("a,b,\n1,2,\n3,4,\n,,\nstat,mean,sd\n5,6,7\n", format!("row 5, column 1 (\"a\"): \"stat\" is not a number; {advice}")),
        ("Weights, March\nx,y\n1,2\n3,4\n", format!("row 2, column 1 (\"Weights\"): \"x\" is not a number; {advice}{later}")),
        ("a,b\n<0.1,<0.1\n1,2\n3,4\n", format!("row 2, column 1 (\"a\"): \"<0.1\" is not a number; {advice}{later}")),
        ("t,a,b\n,ND,ND\n1,2,3\n", format!("row 2, column 2 (\"a\"): \"ND\" is not a number; {advice}{later}")),
        ("a;b\n1;1.250\n", "row 2, column 2 (\"b\"): \"1.250\" could be 1.250 or 1250; set the option decimal to say which".into()),
        ("a,b\n1,\"6,000\"\n", "row 2, column 2 (\"b\"): \"6,000\" could be 6.000 or 6000; set the option decimal to say which".into()),
        ("a;b\n1,5;1\n2,5;1\n3.5;1\n", "row 4, column 1 (\"a\"): \"3.5\" has another decimal mark than the column's \"1,5\"".into()),
        ("x\n1,5\n2,25\n", "row 2, column 1: \"1,5\" could be one number or several; set the option delimiter: to ';' for one column".into()),
        ("a,note\n1,fine\n2,\"open\n3,lost\n", "row 3: a quote is never closed".into()),
        ("a,b\n", "it has no column of numbers".into()),
        ("one\ntwo\n", "it has no column of numbers".into()),
        ("\r\n\n", "the file is empty".into()),
        ("1,2\0\u{1}", "the content is not text in UTF-8, UTF-16 or Latin-1, nor .npy, .npz, .safetensors, PNG, JPEG or TIFF".into()),
    ];
    for (text, want) in cases {
        assert_eq!(
            read(&Csv::new(), text).map_err(|error| error.to_string()),
            Err(want),
            "{text:?}"
        );
    }
    let error = read(&Csv::new().decimal(Decimal::Point), "a;b\n1,5;2\n").unwrap_err();
    assert!(
        error.message().ends_with("\"1,5\" has another decimal mark than the option decimal says")
    );
}
