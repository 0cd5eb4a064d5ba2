//! `--launch`, as the user writes it: `blur<<<120x68,16x16>>>(_,8MiB,1920,1080)`.

use crate::units::Bytes;
use bytesize::ByteSize;
use itertools::Itertools;
use std::str::FromStr;

/// What stands for the recorded value.
const KEEP: &str = "_";

/// Text that describes no launch.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadLaunch {
    /// It has another form.
    #[error("expected KERNEL<<<GRID,BLOCK[,SHARED]>>>(ARGUMENTS), such as 'blur<<<120x68,16x16>>>(_,8MiB,1920,1080)'")]
    Form,
    /// A grid or a block cannot be read.
    #[error("`{0}` is no grid or block; write up to three positive numbers, as in 120x68")]
    Dimensions(String),
    /// The shared memory cannot be read.
    #[error("`{0}` is no size of shared memory; write bytes, as in 1024 or 4KiB")]
    Shared(String),
}

/// A launch as it was written. `None` keeps what was recorded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LaunchText {
    /// All of it.
    pub text: String,
    /// The kernel's mangled or plain name.
    pub kernel: String,
    /// Thread blocks along x, y and z.
    pub grid: Option<[u32; 3]>,
    /// Threads of a block along x, y and z.
    pub block: Option<[u32; 3]>,
    /// Dynamic shared memory.
    pub shared: Option<Bytes>,
    /// The arguments. Only the kernel tells how to read each.
    pub arguments: Vec<Option<String>>,
}

impl FromStr for LaunchText {
    type Err = BadLaunch;

    fn from_str(text: &str) -> Result<Self, BadLaunch> {
        let (kernel, rest) = text.rsplit_once("<<<").ok_or(BadLaunch::Form)?;
        let (configuration, rest) = rest.split_once(">>>").ok_or(BadLaunch::Form)?;
        let list = rest.trim().strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).ok_or(BadLaunch::Form)?;
        let (grid, block, shared) = match items(configuration)[..] {
            [grid, block] => (grid, block, None),
            [grid, block, shared] => (grid, block, shared),
            _ => return Err(BadLaunch::Form),
        };
        Ok(Self {
            text: text.trim().into(),
            kernel: kernel.trim().into(),
            grid: grid.map(dimensions).transpose()?,
            block: block.map(dimensions).transpose()?,
            shared: shared.map(|text| size(text).ok_or_else(|| BadLaunch::Shared(text.into()))).transpose()?,
            arguments: items(list).into_iter().map(|item| item.map(Into::into)).collect(),
        })
    }
}

fn items(list: &str) -> Vec<Option<&str>> {
    let items = list.split(',').map(str::trim).filter(|_| !list.trim().is_empty());
    items.map(|item| Some(item).filter(|&item| item != KEEP)).collect()
}

fn dimensions(text: &str) -> Result<[u32; 3], BadLaunch> {
    let sizes = text.split(['x', 'X', '\u{d7}']).map(|size| size.trim().parse().ok().filter(|&size| size > 0));
    let padded: Option<Vec<u32>> = sizes.pad_using(3, |_| Some(1)).collect();
    padded.and_then(|sizes| sizes.try_into().ok()).ok_or_else(|| BadLaunch::Dimensions(text.into()))
}

/// `4096`, `4096B` or `4KiB`.
pub fn size(text: &str) -> Option<Bytes> {
    text.parse::<ByteSize>().ok().map(|size| Bytes(size.0))
}
