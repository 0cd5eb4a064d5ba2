//! A slow input on disk: a folder with `witness.json`, and a file of raw bytes for each buffer.

use super::SearchError;
use super::rules::{Conduct, Rules};
use crate::bound::{Evidence, KernelBound};
use crate::campaign::{Place, Segment};
use crate::cfg::FunctionId;
use crate::printable::file_stem;
use crate::report::{Identity, read_text};
use crate::trace::{Argument, LaunchRecord};
use crate::units::{Bytes, Cycles, DeviceAddress, Stream};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::xxh3_128;

const PREFIX: &str = "witness-";
const DESCRIPTION: &str = "witness.json";
const FORMAT: u32 = 1;

/// A slow input, as `witness.json` has it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Witness {
    /// Its folder.
    #[serde(skip)]
    pub folder: PathBuf,
    format: u32,
    /// The kernel's mangled name.
    pub kernel: String,
    /// The launch's time.
    pub cycles: Cycles,
    /// What it holds and does, in sentences.
    pub description: Vec<String>,
    program_hash: String,
    configuration_hash: Option<String>,
    pub(super) launch: Launch,
    files: Vec<StoredSegment>,
    conduct: Conduct,
}

/// The launch that a witness is for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    /// The seed and the input file of its run.
    pub seed: u64,
    pub input: Option<PathBuf>,
    /// How many launches come before it.
    pub earlier_launches: usize,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u64,
    /// The bytes of each argument.
    pub arguments: Vec<Vec<u8>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct StoredSegment {
    file: String,
    /// The device address of a buffer, or the name of a variable.
    address: Option<u64>,
    variable: Option<String>,
    /// The first argument that points into it.
    argument: Option<usize>,
    bytes: u64,
    /// The type of its elements as NumPy names it, if they can change the time.
    dtype: Option<String>,
    hash: String,
}

/// A buffer or a variable of a new witness.
pub struct Part {
    pub segment: Segment,
    pub name: String,
    pub argument: Option<usize>,
    pub dtype: Option<String>,
}

fn hash(bytes: &[u8]) -> String {
    format!("{:032x}", xxh3_128(bytes))
}

impl Witness {
    pub(super) fn new(
        kernel: &str,
        identity: &Identity,
        launch: Launch,
        found: (Cycles, Vec<String>, Conduct),
    ) -> Self {
        let (cycles, description, conduct) = found;
        Self {
            folder: PathBuf::new(),
            format: FORMAT,
            kernel: kernel.into(),
            cycles,
            description,
            program_hash: identity.program.clone(),
            configuration_hash: identity.configuration.clone(),
            launch,
            files: Vec::new(),
            conduct,
        }
    }

    /// Stores it in a new folder within `out`, whole or not at all, unless it is there already.
    pub(super) fn store(mut self, out: &Path, name: &str, parts: &[Part]) -> Result<Self, SearchError> {
        let temporary =
            tempfile::Builder::new().prefix(&format!(".{PREFIX}")).tempdir_in(out).map_err(SearchError::file(out))?;
        for Part { segment, name, argument, dtype } in parts {
            let file = format!("{}.bin", file_stem(&name.replace(' ', "_")));
            fs::write(temporary.path().join(&file), &segment.bytes).map_err(SearchError::file(out))?;
            let (address, variable) = match &segment.place {
                Place::Buffer(address) => (Some(address.0), None),
                Place::Variable(name) => (None, Some(name.clone())),
            };
            let (argument, dtype) = (*argument, dtype.clone());
            self.files.push(StoredSegment {
                file,
                address,
                variable,
                argument,
                bytes: segment.size().0,
                dtype,
                hash: hash(&segment.bytes),
            });
        }
        let text = serde_json::to_string_pretty(&self).map_err(io::Error::from).map_err(SearchError::file(out))?;
        fs::write(temporary.path().join(DESCRIPTION), &text).map_err(SearchError::file(out))?;
        let stem = format!("{PREFIX}{}-{}", file_stem(name), self.cycles);
        let names = std::iter::once(stem.clone()).chain((2..).map(|copy| format!("{stem}-{copy}")));
        let is_same = |folder: &PathBuf| fs::read_to_string(folder.join(DESCRIPTION)).is_ok_and(|own| own == text);
        self.folder =
            names.map(|name| out.join(name)).find(|folder| !folder.exists() || is_same(folder)).unwrap_or_default();
        if !self.folder.exists() {
            fs::rename(temporary.path(), &self.folder).map_err(SearchError::file(&self.folder))?;
        }
        Ok(self)
    }

    /// Reads the description in a folder.
    pub fn open(folder: &Path) -> Result<Self, SearchError> {
        let path = folder.join(DESCRIPTION);
        let read = || match serde_json::from_str(&read_text(&path)?)? {
            witness @ Self { format: FORMAT, .. } => Ok(Self { folder: folder.into(), ..witness }),
            Self { format, .. } => {
                Err(io::Error::other(format!("it has format {format}, and this wcet reads format {FORMAT}")))
            }
        };
        read().map_err(SearchError::file(&path))
    }

    /// Its files, of which none lies outside its folder.
    fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.files.iter().map(|own| self.folder.join(Path::new(&own.file).file_name().unwrap_or_default()))
    }

    pub(super) fn segments(&self) -> Result<Vec<Segment>, SearchError> {
        let read = |(own, path): (&StoredSegment, PathBuf)| {
            let place = own.address.map(DeviceAddress).map(Place::Buffer).or(own.variable.clone().map(Place::Variable));
            let bytes = fs::read(&path).map_err(SearchError::file(&path))?;
            let place = place.filter(|_| hash(&bytes) == own.hash);
            place
                .map(|place| Segment { place, bytes })
                .ok_or_else(|| SearchError::file(&path)(io::Error::other("it has changed since the search")))
        };
        self.files.iter().zip(self.paths()).map(read).collect()
    }

    /// Removes its own files, and its folder if that is then empty.
    pub(super) fn remove(&self) -> Result<(), SearchError> {
        for path in self.paths().chain([self.folder.join(DESCRIPTION)]).filter(|path| path.exists()) {
            fs::remove_file(&path).map_err(SearchError::file(&path))?;
        }
        // The user may keep notes beside it.
        drop(fs::remove_dir(&self.folder));
        Ok(())
    }

    /// Its launch, with its pointers as plain numbers.
    pub fn record(&self) -> LaunchRecord {
        let Launch { grid, block, shared_bytes, ref arguments, .. } = self.launch;
        let arguments = arguments.iter().map(|bytes| Argument { bytes: bytes.clone(), pointers: Vec::new() }).collect();
        LaunchRecord {
            kernel: self.kernel.clone(),
            grid,
            block,
            shared: Bytes(shared_bytes),
            stream: Stream::default(),
            arguments,
        }
    }

    /// Why a bound does not speak of it, if it does not.
    pub fn objection(
        &self,
        evidence: Evidence<'_>,
        identity: &Identity,
        (kernel, bound): (FunctionId, &KernelBound),
    ) -> Option<String> {
        let (record, extremes) = (self.record(), &bound.pooled.launches.records.extremes);
        let fits = |own: &StoredSegment| {
            own.argument.and_then(|index| extremes.get(&index)).is_none_or(|seen| own.bytes <= seen.buffer.value.0)
        };
        let is_covered = evidence.profile.shapes.contains_key(&(kernel, record.shape()))
            && bound.scopes.get(&record.shape()).is_none_or(|scope| scope.covers(&record))
            && self.files.iter().all(fits);
        if (&self.program_hash, &self.configuration_hash) != (&identity.program, &identity.configuration) {
            return Some("it comes from another build or configuration".into());
        }
        if !is_covered {
            return Some("it is for a launch that the bound does not cover".into());
        }
        let broken = Rules::new(evidence, kernel, bound).broken_by(&self.conduct);
        broken.map(|rule| format!("{rule}, which a flow fact or an observed limit rules out"))
    }
}

/// The witnesses in those of some paths that are folders of runs.
pub fn witnesses_in(paths: &[PathBuf]) -> Result<Vec<Witness>, SearchError> {
    let mut folders = Vec::new();
    for path in paths.iter().filter(|path| path.is_dir()) {
        for entry in path.read_dir().map_err(SearchError::file(path))? {
            let entry = entry.map_err(SearchError::file(path))?;
            let is_named = entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes());
            folders.extend((is_named && entry.path().join(DESCRIPTION).exists()).then(|| entry.path()));
        }
    }
    folders.iter().sorted().dedup().map(|folder| Witness::open(folder)).collect()
}

/// Removes the witnesses and the journal in a folder of runs, and returns how many witnesses there were.
pub fn remove_witnesses(folder: &Path) -> Result<usize, SearchError> {
    let (witnesses, journal) = (witnesses_in(&[folder.into()])?, folder.join(super::JOURNAL));
    if journal.exists() {
        let _unless_in_use = super::journal::Journal::open(folder)?;
        fs::remove_file(&journal).map_err(SearchError::file(&journal))?;
    }
    witnesses.iter().try_for_each(Witness::remove)?;
    Ok(witnesses.len())
}
