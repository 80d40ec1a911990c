//! Rust's operators. Each panics, at the caller's line, where its `try_` twin gives an error.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Rem, Sub};

use super::elementwise::{Operand, apply};
use crate::error::Result;
use crate::expr::Func;
use crate::tensor::Tensor;

#[track_caller]
fn or_panic(result: Result<Tensor>) -> Tensor {
    match result {
        Ok(tensor) => tensor,
        Err(error) => panic!("{error}"),
    }
}

macro_rules! binary {
    ($($Trait:ident $method:ident $func:ident),*) => {$(
        binary!(@tensor $Trait $method $func Tensor);
        binary!(@tensor $Trait $method $func &Tensor);
    )*};
    (@tensor $Trait:ident $method:ident $func:ident $tensor:ty) => {
        impl<R: Into<Operand>> $Trait<R> for $tensor {
            binary!(@method $method $func R);
        }

        // One type of each kind, so that a bare literal on the left has a type.
        impl $Trait<$tensor> for f64 {
            binary!(@method $method $func $tensor);
        }

        impl $Trait<$tensor> for i64 {
            binary!(@method $method $func $tensor);
        }
    };
    (@method $method:ident $func:ident $other:ty) => {
        type Output = Tensor;

        #[track_caller]
        fn $method(self, other: $other) -> Tensor {
            or_panic(apply(Func::$func, [self.into(), other.into()]))
        }
    };
}

binary!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide, Rem rem Remainder);
binary!(BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);

macro_rules! unary {
    ($($Trait:ident $method:ident $twin:ident $tensor:ty),*) => {$(
        impl $Trait for $tensor {
            type Output = Tensor;

            #[track_caller]
            fn $method(self) -> Tensor {
                or_panic(self.$twin())
            }
        }
    )*};
}

unary!(Neg neg try_neg Tensor, Neg neg try_neg &Tensor, Not not try_not Tensor, Not not try_not &Tensor);
