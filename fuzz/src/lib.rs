//! Fuzz targets: `cargo +nightly fuzz run table`, or `expression`. Built without the fuzzer, each is a program that
//! checks the files named as its arguments.

/// Makes the program of a function that checks some bytes.
#[macro_export]
macro_rules! target {
    ($check:ident) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(|bytes: &[u8]| $check(bytes));

        #[cfg(not(fuzzing))]
        fn main() -> std::io::Result<()> {
            std::env::args_os()
                .skip(1)
                .try_for_each(|path| std::fs::read(path).map(|bytes| $check(&bytes)))
        }
    };
}
