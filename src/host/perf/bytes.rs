//! Little-endian fields off the front of a record. Nothing is allocated that the record does not hold.

#[derive(Clone, Copy)]
pub struct Bytes<'a>(pub &'a [u8]);

impl<'a> Bytes<'a> {
    pub fn take(&mut self, count: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(count).ok()?)
    }

    pub fn u16(&mut self) -> Option<u16> {
        Some(u16::from_le_bytes(self.take(2)?.try_into().ok()?))
    }

    pub fn u32(&mut self) -> Option<u32> {
        Some(u32::from_le_bytes(self.take(4)?.try_into().ok()?))
    }

    pub fn u64(&mut self) -> Option<u64> {
        Some(u64::from_le_bytes(self.take(8)?.try_into().ok()?))
    }

    /// `count` items, each of at least one byte.
    pub fn list<T>(&mut self, count: u64, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..count).map(|_| item(self)).collect()
    }

    /// A field that is there only if `is_present`. The outer `None` is a record that is too short.
    pub fn when<T>(&mut self, is_present: bool, field: impl FnOnce(&mut Self) -> Option<T>) -> Option<Option<T>> {
        if is_present { field(self).map(Some) } else { Some(None) }
    }
}
