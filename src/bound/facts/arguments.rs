//! Flow facts on a kernel's arguments.

use super::{FactError, kernels_named};
use crate::analysis::Structure;
use crate::bound::Scalar;
use crate::cfg::{FunctionId, Kind};
use crate::profile::{SourceId, Timings};
use crate::units::Bytes;
use bytesize::ByteSize;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    function: String,
    index: usize,
    min: Option<i64>,
    max: Option<i64>,
    bytes: Option<ByteSize>,
}

/// What one argument of a kernel can hold.
#[derive(Clone, Debug)]
pub struct ArgumentFact {
    /// The kernel.
    pub kernel: FunctionId,
    /// The argument, counted from 0.
    pub index: usize,
    /// Its least value.
    pub min: Option<i64>,
    /// Its greatest value.
    pub max: Option<i64>,
    /// The greatest size of the buffer that it points into.
    pub bytes: Option<Bytes>,
    /// The fact and its place, for messages.
    pub name: String,
}

impl Entry {
    /// The fact, for each kernel of its name.
    pub fn facts(&self, place: &str, structure: &Structure) -> Result<Vec<ArgumentFact>, FactError> {
        let Self { function, index, min, max, .. } = self;
        let (program, bytes) = (&structure.program, self.bytes.map(|size| Bytes(size.0)));
        let syntax = |cause: &str| Err(FactError::Syntax { place: place.into(), cause: cause.into() });
        if bytes.is_some() == min.or(*max).is_some() {
            return syntax("an [[argument]] needs `min` or `max` for a number, or `bytes` for a pointer");
        }
        if min.zip(*max).is_some_and(|(min, max)| min > max) {
            return syntax("`min` is above `max`");
        }
        let name = format!("{place}: the fact on argument {index} of {function}");
        let no_match =
            |cause: String| FactError::NoMatch { fact: name.clone(), program: program.origin.clone(), cause };
        let fact = |kernel: FunctionId| match Scalar::of(program, kernel, *index) {
            None => Err(no_match(format!(
                "the kernel reads no argument {index} as one number or pointer; they are counted from 0"
            ))),
            Some(Scalar { kind: Kind::Float, .. }) => {
                Err(no_match("that argument is a floating-point number, and a fact can only limit an integer".into()))
            }
            Some(own) if bytes.is_some() && own.field.bytes != Bytes(8) => {
                Err(no_match("that argument is no pointer".into()))
            }
            Some(_) => Ok(ArgumentFact { kernel, index: *index, min: *min, max: *max, bytes, name: name.clone() }),
        };
        kernels_named(program, function, &name)?.into_iter().map(fact).collect()
    }
}

impl ArgumentFact {
    /// Checks it against some launches of its kernel, whose traces `name` names.
    pub fn check<'a>(&self, launches: &Timings, name: impl Fn(SourceId) -> &'a str) -> Result<(), FactError> {
        let Some(seen) = launches.launches.records.extremes.get(&self.index) else { return Ok(()) };
        let contradicted = |source: SourceId, seen: String| {
            Err(FactError::Contradicted { fact: self.name.clone(), run: name(source).into(), seen })
        };
        let outside = |ends: [(i128, SourceId); 2]| {
            let is_outside = |value: i128| {
                self.min.is_some_and(|min| value < min.into()) || self.max.is_some_and(|max| value > max.into())
            };
            ends.into_iter().find(|&(value, _)| is_outside(value))
        };
        // PTX does not say whether an argument has a sign, so either reading will do.
        let signed = outside([
            (seen.signed.0.value.0.into(), seen.signed.0.origin),
            (seen.signed.1.value.into(), seen.signed.1.origin),
        ]);
        let unsigned = outside([
            (seen.unsigned.0.value.0.into(), seen.unsigned.0.origin),
            (seen.unsigned.1.value.into(), seen.unsigned.1.origin),
        ]);
        match (self.bytes, signed.filter(|_| unsigned.is_some())) {
            (None, _) if seen.buffer.value > Bytes(0) => {
                contradicted(seen.buffer.origin, "it is a pointer, which takes `bytes`".into())
            }
            (Some(bytes), _) if seen.buffer.value > bytes => {
                contradicted(seen.buffer.origin, format!("its buffer has {} bytes", seen.buffer.value))
            }
            (_, Some((value, source))) => contradicted(source, format!("a launch passes {value}")),
            _ => Ok(()),
        }
    }
}
