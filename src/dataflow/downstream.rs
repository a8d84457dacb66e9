//! What the readers of a stream tell the operator that makes it.
//!
//! A graph is built from its sources to its sinks, and runs only when all of it is built. So an operator
//! can leave a choice open, let a sink make it, and look it up when the first rows arrive.

use std::cell::Cell;
use std::rc::Rc;

use crate::files::Output;
use crate::format::text::Dialect;
use crate::{Error, Result};

/// The choices that a stream's producer has left to the stream's readers.
#[derive(Default)]
pub(super) struct Downstream {
    is_shared: Rc<Cell<bool>>,
    pub parts: Option<Rc<PartCount>>,
    pub dialect: Option<Rc<DialectChoice>>,
}

/// Cloning a stream is the only way to give it a second reader.
impl Clone for Downstream {
    fn clone(&self) -> Self {
        self.is_shared.set(true);
        let Self { is_shared, parts, dialect } = self;
        Self { is_shared: Rc::clone(is_shared), parts: parts.clone(), dialect: dialect.clone() }
    }
}

impl Downstream {
    /// Whether the stream may have several readers, of which the slowest sets the pace of all.
    pub fn is_shared(&self) -> bool {
        self.is_shared.get()
    }

    /// Tells the producer that its rows are written to `output`.
    pub fn write_to(&self, output: &Output) -> Result<()> {
        self.dialect.iter().for_each(|dialect| dialect.request(output.dialect()));
        self.parts.iter().try_for_each(|parts| parts.request(output))
    }
}

/// How many parts a source or an exchange divides its rows into.
pub(crate) struct PartCount(Cell<Option<usize>>);

impl PartCount {
    /// A count of `parts`. One part is the default, which a sink may replace.
    pub fn new(parts: usize) -> Rc<Self> {
        Rc::new(Self(Cell::new(Some(parts).filter(|&parts| parts > 1))))
    }

    pub fn get(&self) -> usize {
        self.0.get().unwrap_or(1)
    }

    fn request(&self, output: &Output) -> Result<()> {
        match self.0.replace(Some(output.parts())) {
            Some(parts) if parts != output.parts() => Err(Error::Usage(format!(
                "rows that are divided into {parts} part(s) cannot be written to {}; give the outputs \
                 the same number of parts, or give each output an exchange of its own",
                output.describe()
            ))),
            _ => Ok(()),
        }
    }
}

/// The dialect in which an operator writes rows: that of their output, so that the sink only copies them.
pub(super) struct DialectChoice {
    requested: Cell<Option<Dialect>>,
    /// For rows that go to no output, or to outputs of several dialects. It can hold any cell.
    fallback: Dialect,
}

impl DialectChoice {
    /// For cells that were read in `input`, whose way to tell NULL from the empty string is kept.
    pub fn new(input: Dialect) -> Rc<Self> {
        let fallback = if input.hive { Dialect::CONTAINER } else { Dialect::CSV };
        Rc::new(Self { requested: Cell::new(None), fallback })
    }

    /// A choice that is already made.
    pub fn fixed(dialect: Dialect) -> Rc<Self> {
        Rc::new(Self { requested: Cell::new(None), fallback: dialect })
    }

    pub fn get(&self) -> Dialect {
        self.requested.get().unwrap_or(self.fallback)
    }

    pub fn request(&self, dialect: Dialect) {
        let is_agreed = self.requested.get().is_none_or(|earlier| earlier == dialect);
        self.requested.set(Some(if is_agreed { dialect } else { self.fallback }));
    }
}
