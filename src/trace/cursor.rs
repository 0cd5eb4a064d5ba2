//! Reading words and numbers from a line of bytes.

/// One in each byte of a word.
pub const ONES: u64 = u64::MAX / 0xff;

/// The value of each hexadecimal digit. Other bytes have 16 or more.
const DIGITS: [u8; 256] = {
    let (mut digits, mut byte) = ([u8::MAX; 256], 0);
    while byte < 256 {
        if let Some(digit) = (byte as u8 as char).to_digit(16) {
            digits[byte] = digit as u8;
        }
        byte += 1;
    }
    digits
};

/// A position in a line.
#[derive(Clone, Copy)]
pub struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    /// Moves past the bytes that `skipped` accepts, and returns them.
    #[inline(always)]
    pub fn skip(&mut self, skipped: impl Fn(u8) -> bool) -> &'a [u8] {
        let (taken, rest) = self.0.split_at(self.0.iter().position(|&byte| !skipped(byte)).unwrap_or(self.0.len()));
        self.0 = rest;
        taken
    }

    /// Moves past blanks.
    #[inline(always)]
    pub fn blanks(&mut self) -> &mut Self {
        while let [b' ' | b'\t' | b'\r', rest @ ..] = self.0 {
            self.0 = rest;
        }
        self
    }

    /// Moves past `word`, which must come next.
    #[inline(always)]
    pub fn word(&mut self, word: &str) -> Option<&mut Self> {
        self.0 = self.0.strip_prefix(word.as_bytes())?;
        Some(self)
    }

    /// Moves past the next `word`, wherever it comes.
    pub fn after(&mut self, word: &str) -> Option<&mut Self> {
        self.until(word)?;
        Some(self)
    }

    /// The same, and returns what came before it.
    pub fn until(&mut self, word: &str) -> Option<&'a [u8]> {
        let (before, rest) = self.0.split_at(memchr::memmem::find(self.0, word.as_bytes())?);
        self.0 = &rest[word.len()..];
        Some(before)
    }

    /// Reads a decimal number, eight bytes at a time and without a branch for each digit.
    #[inline(always)]
    pub fn decimal(&mut self) -> Option<u64> {
        let (mut value, mut length) = self.digits();
        (length > 0).then_some(())?;
        while length == 8 {
            let more;
            (more, length) = self.digits();
            value = value.checked_mul(10_u64.pow(length))?.checked_add(more)?;
        }
        Some(value)
    }

    /// Reads up to eight decimal digits: their value, and how many they are.
    #[inline(always)]
    fn digits(&mut self) -> (u64, u32) {
        let padded = |rest: &[u8]| rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        let word =
            self.0.first_chunk().map_or_else(|| padded(self.0), |&bytes| u64::from_le_bytes(bytes)) ^ (ONES * 0x30);
        // Digits are now the bytes below 10. A carry starts only in a byte that is none.
        let length = ((word.wrapping_add(ONES * 0x76) | word) & (ONES * 0x80)).trailing_zeros() / 8;
        self.0 = self.0.get(length as usize..).unwrap_or_default();
        (number::<10>(word.checked_shl(64 - 8 * length).unwrap_or(0)), length)
    }

    /// Reads a number written `0x…`.
    #[inline(always)]
    pub fn hexadecimal(&mut self) -> Option<u64> {
        let [b'0', b'x' | b'X', digits @ ..] = self.0 else { return None };
        let (mut value, mut rest) = (0_u64, digits);
        while let [byte, after @ ..] = rest
            && DIGITS[usize::from(*byte)] < 16
        {
            (value, rest) = (value << 4 | u64::from(DIGITS[usize::from(*byte)]), after);
        }
        self.0 = rest;
        (1..=16).contains(&(digits.len() - rest.len())).then_some(value)
    }
}

/// The number whose eight digits are the bytes of a word, the first lowest.
#[inline(always)]
pub fn number<const RADIX: u64>(digits: u64) -> u64 {
    halves::<RADIX>(digits).wrapping_mul(RADIX.pow(4) << 32 | 1) >> 32
}

/// The same for each half of the word.
#[inline(always)]
pub fn halves<const RADIX: u64>(digits: u64) -> u64 {
    // Join neighbours into numbers of two digits, and those into numbers of four.
    let pairs = (digits.wrapping_mul(RADIX << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    (pairs.wrapping_mul(RADIX.pow(2) << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff
}

/// Bytes as text, without the blanks around them.
pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.trim_ascii()).into_owned()
}
