//! Reads pieces one after another, decodes them on several threads, and consumes them in order.
//!
//! One thread does all reading and the caller's all consuming, so that a decompressor's window and the consumer's
//! tables each stay in one core's cache. A piece is decoded by whichever has time: a further thread if one is idle,
//! the consumer if it has little else to do, and otherwise the reader. Memory is a fixed number of pieces.

use super::{Batch, TraceError};
use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
use std::ops::ControlFlow;
use std::sync::{Mutex, PoisonError};
use std::thread::{Builder, Scope};

/// More threads than this only wait for the one that consumes.
const USEFUL_THREADS: usize = 4;
/// How many pieces can wait for the consumer, and below how many it decodes the next one itself.
const QUEUE: usize = 4;
const SHORT_QUEUE: usize = 2;
/// A file of so few pieces is not worth a thread.
const FEW: usize = 2;

/// A stream of pieces that can each be decoded alone.
pub trait Pieces: Send {
    /// Puts the next piece at the start of `buffer`, and returns its length, or `None` if it cannot be had in one.
    fn read(&mut self, buffer: &mut Vec<u8>) -> Result<Option<usize>, TraceError>;

    /// Whether the last piece has been read, or reading has failed.
    fn has_ended(&self) -> bool;
}

/// Makes a batch of a piece.
pub trait Decode: Fn(Option<&[u8]>, &mut Batch) -> Result<(), TraceError> + Sync {}

impl<F: Fn(Option<&[u8]>, &mut Batch) -> Result<(), TraceError> + Sync> Decode for F {}

#[derive(Default)]
enum Progress {
    Read(Option<usize>),
    #[default]
    Decoded,
    Failed(TraceError),
}

/// One piece on its way.
#[derive(Default)]
struct Parcel {
    buffer: Vec<u8>,
    batch: Batch,
    progress: Progress,
}

impl Parcel {
    fn read(&mut self, pieces: &mut impl Pieces) {
        self.progress = pieces.read(&mut self.buffer).map_or_else(Progress::Failed, Progress::Read);
    }

    /// Decodes it, unless that has been done.
    fn decode(&mut self, decode: &impl Decode) {
        if let Progress::Read(length) = self.progress {
            self.batch.clear();
            let outcome = decode(length.map(|length| &self.buffer[..length]), &mut self.batch);
            self.progress = outcome.map_or_else(Progress::Failed, |()| Progress::Decoded);
        }
    }
}

/// Hands each batch to `consume`, in order, until that breaks off or fails.
pub fn read_in_order(
    pieces: impl Pieces,
    threads: usize,
    decode: impl Decode,
    mut consume: impl FnMut(&mut Batch) -> Result<ControlFlow<()>, TraceError>,
) -> Result<(), TraceError> {
    let mut take = |parcel: &mut Parcel| {
        parcel.decode(&decode);
        match std::mem::take(&mut parcel.progress) {
            Progress::Failed(error) => Err(error),
            _ => consume(&mut parcel.batch),
        }
    };
    // The reader's thread takes them over. If none can be had, this one goes on.
    let shared = Mutex::new(pieces);
    let lock = || shared.lock().unwrap_or_else(PoisonError::into_inner);
    std::thread::scope(|scope| {
        let mut parcel = Parcel::default();
        for count in (0..).take_while(|_| !lock().has_ended()) {
            let ((post, posted), (recycle, spare)) = (bounded(QUEUE), unbounded());
            let (lock, decode) = (&lock, &decode);
            let read = move || read_ahead(scope, &mut *lock(), threads, decode, post, spare);
            if count == FEW && threads > 1 && Builder::new().spawn_scoped(scope, read).is_ok() {
                for mut parcel in posted.iter().map_while(|own: Receiver<Parcel>| own.recv().ok()) {
                    if take(&mut parcel)?.is_break() {
                        break;
                    }
                    let _ = recycle.send(parcel);
                }
                break;
            }
            parcel.read(&mut *lock());
            if take(&mut parcel)?.is_break() {
                break;
            }
        }
        Ok(())
    })
}

/// Reads all further pieces, and posts for each the place where it will arrive.
fn read_ahead<'s>(
    scope: &'s Scope<'s, '_>,
    pieces: &mut impl Pieces,
    threads: usize,
    decode: &'s impl Decode,
    post: Sender<Receiver<Parcel>>,
    spare: Receiver<Parcel>,
) {
    let (offer, offered) = bounded::<(Parcel, Sender<Parcel>)>(0);
    for offered in std::iter::repeat_n(offered, threads.min(USEFUL_THREADS) - 2) {
        let _ = Builder::new().spawn_scoped(scope, move || {
            for (mut parcel, deliver) in offered {
                parcel.decode(decode);
                let _ = deliver.send(parcel);
            }
        });
    }
    while !pieces.has_ended() {
        let (mut parcel, (deliver, arrival)) = (spare.try_recv().unwrap_or_default(), bounded(1));
        parcel.read(pieces);
        if let Err(refused) = offer.try_send((parcel, deliver)) {
            let (mut parcel, deliver) = refused.into_inner();
            if post.len() >= SHORT_QUEUE {
                parcel.decode(decode);
            }
            let _ = deliver.send(parcel);
        }
        if post.send(arrival).is_err() {
            return;
        }
    }
}
