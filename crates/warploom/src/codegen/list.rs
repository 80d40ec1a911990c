//! Several arguments under one name. Each is a field of its own, which needs no rule of alignment.

use std::fmt;

use smallvec::SmallVec;

use super::Argument;
use crate::dtype::Lane;
use crate::scalar::Scalar;

/// It displays as the function that gathers the fields.
pub(super) struct List {
    name: &'static str,
    lane: Lane,
    is_vector: bool,
    bits: SmallVec<[u64; 4]>,
}

impl List {
    pub(super) fn vector(name: &'static str, values: [usize; 4]) -> Self {
        Self { name, lane: Lane::I32, is_vector: true, bits: values.map(|it| it as u64).into() }
    }

    pub(super) fn array(name: &'static str, lane: Lane, values: &[f64]) -> Self {
        let bits = values.iter().map(|&value| Scalar::Float(value).bits(lane)).collect();
        Self { name, lane, is_vector: false, bits }
    }

    pub(super) fn len(&self) -> usize {
        self.bits.len()
    }

    pub(super) fn each_argument(&self, visit: &mut impl FnMut(fmt::Arguments, Argument)) {
        for (place, &bits) in self.bits.iter().enumerate() {
            visit(format_args!("{}_{place}", self.name), Argument::Bits(self.lane, bits));
        }
    }
}

impl fmt::Display for List {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, lane, .. } = self;
        let ty = match self.is_vector {
            true => format!("vec4<{lane}>"),
            false => format!("array<{lane}, {}>", self.len()),
        };
        let fields: Vec<_> = (0..self.len()).map(|place| format!("args.{name}_{place}")).collect();
        writeln!(f, "fn {name}() -> {ty} {{ return {ty}({}); }}", fields.join(", "))
    }
}
