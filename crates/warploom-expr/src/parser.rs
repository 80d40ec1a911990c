//! Python's grammar for expressions, by recursive descent.

use warploom::Scalar;

use crate::error::{Fault, Result, Span};
use crate::lexer::{Token, tokens};
use crate::value::Value;

/// How deep brackets, signs and powers may nest. A flat chain such as `a + b + c` has no limit.
pub(crate) const MOST_NESTING: usize = 64;

/// The binary operators that group to the left, from the loosest to the tightest.
const LEVELS: [&[&str]; 6] = [
    &["<", "<=", ">", ">=", "==", "!="],
    &["|"],
    &["^"],
    &["&"],
    &["+", "-"],
    &["*", "/", "//", "%", "@"],
];

pub(crate) struct Node {
    pub(crate) kind: Kind,
    pub(crate) span: Span,
}

pub(crate) enum Kind {
    Constant(Value),
    Name(String),
    /// A tuple or a list.
    Sequence(Vec<Node>),
    /// `start:stop:step`, inside an index.
    Range(Box<[Option<Node>; 3]>),
    Unary(&'static str, Box<Node>),
    /// A value, and what is done to it from left to right.
    Chain(Box<Node>, Vec<(Link, Span)>),
    Call(String, Vec<Argument>),
}

pub(crate) enum Link {
    Binary(&'static str, Node),
    Index(Vec<Node>),
    Attribute(String),
}

pub(crate) struct Argument {
    pub(crate) name: Option<String>,
    pub(crate) value: Node,
    pub(crate) span: Span,
}

pub(crate) fn parse(text: &str) -> Result<Node> {
    let mut parser = Parser { tokens: tokens(text)?, next: 0, depth: 0 };
    let node = parser.binary(0)?;
    if parser.peek() == Token::End { Ok(node) } else { Err(parser.expected("an operator")) }
}

struct Parser<'a> {
    tokens: Vec<(Token<'a>, Span)>,
    next: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> Token<'a> {
        self.tokens[self.next].0
    }

    fn span(&self) -> Span {
        self.tokens[self.next].1.clone()
    }

    /// From `start` to the end of the last token taken.
    fn since(&self, start: usize) -> Span {
        start..self.tokens[self.next - 1].1.end
    }

    fn node(&self, kind: Kind, start: usize) -> Node {
        Node { kind, span: self.since(start) }
    }

    fn chain(&self, first: Node, links: Vec<(Link, Span)>) -> Node {
        let start = first.span.start;
        if links.is_empty() { first } else { self.node(Kind::Chain(Box::new(first), links), start) }
    }

    /// Takes the next token if it is one of `symbols`.
    fn take(&mut self, symbols: &[&str]) -> Option<&'static str> {
        let Token::Symbol(symbol) = self.peek() else { return None };
        symbols.contains(&symbol).then(|| {
            self.next += 1;
            symbol
        })
    }

    fn expected(&self, what: &str) -> Fault {
        let message = match self.peek() {
            Token::End => format!("expected {what}, but the expression ends"),
            Token::Name("and" | "or") => {
                "use & and | between tensors, with each comparison in brackets".into()
            }
            _ => format!("expected {what}"),
        };
        Fault::new(message).at(&self.span())
    }

    fn binary(&mut self, level: usize) -> Result<Node> {
        let Some(operators) = LEVELS.get(level) else { return self.unary() };
        let (first, mut links) = (self.binary(level + 1)?, Vec::new());
        loop {
            let span = self.span();
            let Some(operator) = self.take(operators) else { return Ok(self.chain(first, links)) };
            if level == 0 && !links.is_empty() {
                return Err(
                    Fault::new("comparisons do not chain; write (a < b) & (b < c)").at(&span)
                );
            }
            links.push((Link::Binary(operator, self.binary(level + 1)?), span));
        }
    }

    /// Every recursion passes through here, so this is where it is bounded.
    fn unary(&mut self) -> Result<Node> {
        let span = self.span();
        if self.depth > MOST_NESTING {
            return Err(
                Fault::new(format!("the expression nests more than {MOST_NESTING} deep")).at(&span)
            );
        }
        self.depth += 1;
        let node = match self.take(&["-", "+", "~"]) {
            Some(operator) => {
                let operand = self.unary()?;
                self.node(Kind::Unary(operator, Box::new(operand)), span.start)
            }
            None => self.postfix()?,
        };
        self.depth -= 1;
        Ok(node)
    }

    /// An atom with its indices and attributes, and then its power.
    fn postfix(&mut self) -> Result<Node> {
        let (first, mut links) = (self.atom()?, Vec::new());
        loop {
            let start = self.span().start;
            let link = match self.take(&["[", ".", "**"]) {
                Some("[") => Link::Index(self.list("]", Self::subscript)?.0),
                Some(".") => match self.peek() {
                    Token::Name(name) if self.tokens[self.next + 1].0 == Token::Symbol("(") => {
                        return Err(Fault::new(format!("there are no methods; write {name}(x)"))
                            .at(&self.span()));
                    }
                    Token::Name(name) => {
                        self.next += 1;
                        Link::Attribute(name.into())
                    }
                    _ => return Err(self.expected("an attribute")),
                },
                Some(power) => Link::Binary(power, self.unary()?),
                None => return Ok(self.chain(first, links)),
            };
            links.push((link, self.since(start)));
        }
    }

    fn atom(&mut self) -> Result<Node> {
        let (token, start) = (self.peek(), self.span().start);
        if matches!(token, Token::End | Token::Symbol(_))
            && !matches!(token, Token::Symbol("(" | "[" | "..."))
        {
            return Err(self.expected("a value"));
        }
        self.next += 1;
        let number = |scalar| Kind::Constant(Value::Scalar(scalar));
        let kind = match token {
            Token::Number(scalar) => number(scalar),
            Token::Text(text) => Kind::Constant(Value::Text(text.into())),
            Token::Name("True") => number(Scalar::Bool(true)),
            Token::Name("False") => number(Scalar::Bool(false)),
            Token::Name("nan") => number(Scalar::Float(f64::NAN)),
            Token::Name("inf") => number(Scalar::Float(f64::INFINITY)),
            Token::Name("None") => Kind::Constant(Value::None),
            Token::Name(name) if self.take(&["("]).is_some() => {
                Kind::Call(name.into(), self.list(")", Self::argument)?.0)
            }
            Token::Name(name) => Kind::Name(name.into()),
            Token::Symbol("[") => Kind::Sequence(self.list("]", |parser| parser.binary(0))?.0),
            Token::Symbol("(") => match self.list(")", |parser| parser.binary(0))? {
                (mut items, false) if items.len() == 1 => items.remove(0).kind,
                (items, _) => Kind::Sequence(items),
            },
            _ => Kind::Constant(Value::Slice(warploom::Slice::Rest)),
        };
        Ok(self.node(kind, start))
    }

    /// Items up to the bracket `close`, and whether there was a comma.
    fn list<T>(
        &mut self,
        close: &str,
        item: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<(Vec<T>, bool)> {
        let (mut items, mut comma) = (Vec::new(), false);
        while self.take(&[close]).is_none() {
            items.push(item(self)?);
            if self.take(&[","]).is_some() {
                comma = true;
            } else if !matches!(self.peek(), Token::Symbol(symbol) if symbol == close) {
                return Err(self.expected(&format!("a comma or {close}")));
            }
        }
        Ok((items, comma))
    }

    fn argument(&mut self) -> Result<Argument> {
        let (start, mut name) = (self.span().start, None);
        if let Token::Name(keyword) = self.peek()
            && self.tokens[self.next + 1].0 == Token::Symbol("=")
        {
            (name, self.next) = (Some(keyword.into()), self.next + 2);
        }
        Ok(Argument { name, value: self.binary(0)?, span: self.since(start) })
    }

    fn subscript(&mut self) -> Result<Node> {
        let (start, mut parts) = (self.span().start, [None, None, None]);
        let mut colons = 0;
        loop {
            if !matches!(self.peek(), Token::Symbol(":" | "," | "]")) {
                parts[colons] = Some(self.binary(0)?);
            }
            if colons == 2 || self.take(&[":"]).is_none() {
                break;
            }
            colons += 1;
        }
        match (colons, parts) {
            (0, [only, ..]) => only.ok_or_else(|| self.expected("an index")),
            (_, parts) => Ok(self.node(Kind::Range(Box::new(parts)), start)),
        }
    }
}
