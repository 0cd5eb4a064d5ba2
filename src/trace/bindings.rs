//! The launch of a thread block whose record has no `kernel_uid`.
//!
//! Unless `-gpgpu_concurrent_kernel_sm` is on, an SM runs one launch at a time, and the simulator
//! prints `Shader 2 bind to kernel 7 'NAME'` before that launch's first block on it.

use super::cursor::Cursor;
use super::{Batch, Mark};
use crate::units::Sm;
use rustc_hash::FxHashMap;

/// From one line on, an SM runs one launch.
#[derive(Clone, Copy, Debug)]
pub struct Binding {
    /// The line within its batch, from 0.
    line: u32,
    sm: Sm,
    uid: u64,
}

impl Binding {
    /// The binding that `text`, which is line `line` of its batch, announces.
    pub fn parse(text: &[u8], line: u32) -> Option<Self> {
        let mut cursor = Cursor(text.strip_suffix(b"'")?);
        let sm = cursor.after("GPGPU-Sim uArch: Shader ")?.decimal()?;
        let uid = cursor.word(" bind to kernel ")?.decimal()?;
        Some(Self { line, sm: Sm(sm.try_into().ok()?), uid })
    }
}

/// The launch that each SM is bound to.
#[derive(Default)]
pub struct Bindings(FxHashMap<Sm, u64>);

impl Bindings {
    /// Gives the next batch's thread blocks the launch numbers that they lack.
    pub fn complete(&mut self, batch: &mut Batch) {
        let mut bindings = batch.bindings.drain(..).peekable();
        for placed in &mut batch.marks {
            while let Some(binding) = bindings.next_if(|binding| binding.line < placed.line) {
                self.0.insert(binding.sm, binding.uid);
            }
            match &mut placed.mark {
                Mark::Started => self.0.clear(),
                Mark::Block { sm, uid: uid @ None, .. } => *uid = self.0.get(sm).copied(),
                _ => {}
            }
        }
        self.0.extend(bindings.map(|binding| (binding.sm, binding.uid)));
    }
}
