//! The expression language of `warploom eval`: Python's syntax for expressions, over tensors. Its table of
//! [`functions`] serves the Python package too.
//!
//! ```
//! use warploom_expr::{Expression, Inputs};
//!
//! let device = warploom::Device::cpu();
//! let result = Expression::parse("sum(arange(4) ** 2)")?.evaluate(&Inputs::new(), &device)?;
//! assert_eq!(result.item::<f32>().unwrap(), 14.0);
//! # Ok::<(), warploom_expr::Error>(())
//! ```

mod error;
mod evaluate;
mod image;
mod labels;
mod lexer;
mod network;
mod operators;
mod options;
mod parser;
mod stats;
mod table;
mod tensors;
mod value;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use warploom::io::Table;
use warploom::{Device, Tensor};

pub use crate::error::Error;
pub use crate::labels::Labels;
use crate::lexer::Token;
pub use crate::operators::operate;
pub use crate::table::{Function, functions};
pub use crate::value::Value;

/// For each name, a file. The name alone stands for the file's only tensor, and `name['key']` for any of them, or for
/// a table's column.
pub type Inputs = BTreeMap<String, Input>;

/// What a file holds.
#[derive(Clone)]
pub struct Input {
    /// Each with its name, on any device.
    pub tensors: Vec<(String, Tensor)>,
    /// The names in a table's header, which may be none.
    columns: Option<Arc<[String]>>,
}

impl Input {
    fn is_table(&self) -> bool {
        self.columns.is_some()
    }
}

impl From<Vec<(String, Tensor)>> for Input {
    fn from(tensors: Vec<(String, Tensor)>) -> Self {
        Self { tensors, columns: None }
    }
}

impl From<Table> for Input {
    fn from(table: Table) -> Self {
        Self {
            tensors: vec![(String::new(), table.values().clone())],
            columns: Some(table.columns().into()),
        }
    }
}

/// A parsed expression.
pub struct Expression {
    text: String,
    tree: parser::Node,
}

impl Expression {
    /// Checks the syntax, and nothing else.
    pub fn parse(text: &str) -> Result<Self, Error> {
        Ok(Self {
            tree: parser::parse(text).map_err(|fault| fault.within(text))?,
            text: text.into(),
        })
    }

    /// The expression's value as a pending tensor. The inputs that it names are moved to `device`.
    pub fn evaluate(&self, inputs: &Inputs, device: &Device) -> Result<Tensor, Error> {
        Ok(self.tabulate(inputs, device)?.values().clone())
    }

    /// The same, with the names that the columns of tables give it.
    pub fn tabulate(&self, inputs: &Inputs, device: &Device) -> Result<Table, Error> {
        evaluate::evaluate(&self.tree, inputs, device).map_err(|fault| fault.within(&self.text))
    }

    /// Whether it would give other numbers for a part of its inputs, since it looks at a shape or draws random numbers.
    pub fn needs_whole_inputs(&self) -> bool {
        ["shape", "rand", "randn", "categorical"].iter().any(|name| self.has(Token::Name(name)))
    }

    /// The inputs that it may use, each with its name and its place in its file.
    pub fn uses<'a>(&self, inputs: &'a Inputs) -> Vec<(&'a str, usize, &'a Tensor)> {
        let mut used = Vec::new();
        for (name, Input { tensors: file, .. }) in
            inputs.iter().filter(|it| self.has(Token::Name(it.0)))
        {
            let is_named = |key| file.len() == 1 || self.has(Token::Text(key));
            let named = file.iter().enumerate().filter(|(_, (key, _))| is_named(key));
            used.extend(named.map(|(place, (_, tensor))| (name.as_str(), place, tensor)));
        }
        used
    }

    fn has(&self, token: Token) -> bool {
        lexer::tokens(&self.text).is_ok_and(|all| all.iter().any(|it| it.0 == token))
    }
}

/// Whether an expression can refer to an input by this name.
pub fn is_name(text: &str) -> bool {
    matches!(parser::parse(text), Ok(parser::Node { kind: parser::Kind::Name(name), .. }) if name == text)
}
