//! The constant pool of a class file (JVM specification, section 4.4).

mod body;
mod layout;

use std::collections::HashSet;

pub use body::{Body, Member, Method, Step};
pub(crate) use layout::{Declaration, Layout};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("not a valid class file")]
pub struct Malformed;

#[derive(Debug)]
pub struct Class {
    /// The oldest Java that can load it.
    pub java: u16,
    /// The string literals. `javac` keeps them in the order of their first use.
    pub strings: Vec<String>,
}

impl Class {
    pub fn parse(bytes: &[u8]) -> Result<Self, Malformed> {
        let (pool, _) = Pool::read(bytes)?;
        // Otherwise one long text could be copied for every constant.
        let mut seen = HashSet::new();
        let literal = |constant: &Constant| match *constant {
            Constant::Literal(text) if seen.insert(text) => Some(pool.text(text)),
            _ => None,
        };
        let texts = pool.constants.iter().filter_map(literal);
        let strings =
            texts.map(|text| Ok(crate::utf::decode(text?.bytes))).collect::<Result<_, _>>()?;
        Ok(Self { java: pool.java, strings })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Text<'a> {
    pub bytes: &'a [u8],
    /// U+FFFD if it holds a zero or an emoji. Only these are spelled otherwise than in UTF-8, and
    /// no name of interest has one.
    pub plain: &'a str,
}

enum Constant<'a> {
    Text(Text<'a>),
    Literal(u16),
    Class(u16),
    Long(&'a [u8]),
    /// A member's class and signature, a signature's name and type, or a call site's recipe and
    /// signature.
    Pair(u16, u16),
    Other,
}

pub(crate) struct Pool<'a> {
    java: u16,
    constants: Vec<Constant<'a>>,
}

impl<'a> Pool<'a> {
    /// Also returns what follows the pool.
    pub fn read(bytes: &'a [u8]) -> Result<(Self, Input<'a>), Malformed> {
        let mut input = Input(bytes.strip_prefix(b"\xCA\xFE\xBA\xBE").ok_or(Malformed)?);
        let (_minor, major, count) = (input.u16()?, input.u16()?, usize::from(input.u16()?));
        let mut constants = vec![Constant::Other];
        while constants.len() < count {
            let tag = input.take(1)?[0];
            constants.push(match tag {
                1 => Constant::Text(input.text()?),
                5 => Constant::Long(input.take(8)?),
                7 => Constant::Class(input.u16()?),
                8 => Constant::Literal(input.u16()?),
                16 | 19 | 20 => input.take(2).map(|_| Constant::Other)?,
                15 => input.take(3).map(|_| Constant::Other)?,
                9..=12 | 18 => Constant::Pair(input.u16()?, input.u16()?),
                3 | 4 | 17 => input.take(4).map(|_| Constant::Other)?,
                6 => input.take(8).map(|_| Constant::Other)?,
                _ => return Err(Malformed),
            });
            // A long or a double takes two slots.
            constants.extend(matches!(tag, 5 | 6).then_some(Constant::Other));
        }
        Ok((Self { java: major.saturating_sub(44), constants }, input))
    }

    pub fn text(&self, index: u16) -> Result<Text<'a>, Malformed> {
        match self.constants.get(usize::from(index)) {
            Some(Constant::Text(text)) => Ok(*text),
            _ => Err(Malformed),
        }
    }

    pub fn class_name(&self, index: u16) -> Result<Text<'a>, Malformed> {
        match self.constants.get(usize::from(index)) {
            Some(Constant::Class(name)) => self.text(*name),
            _ => Err(Malformed),
        }
    }

    pub fn long(&self, index: u16) -> Result<i64, Malformed> {
        match self.constants.get(usize::from(index)) {
            Some(Constant::Long(bytes)) => {
                (*bytes).try_into().map(i64::from_be_bytes).map_err(|_| Malformed)
            }
            _ => Err(Malformed),
        }
    }
}

pub(crate) struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    pub fn take(&mut self, count: usize) -> Result<&'a [u8], Malformed> {
        self.0.split_off(..count).ok_or(Malformed)
    }

    pub fn u16(&mut self) -> Result<u16, Malformed> {
        self.take(2).map(|two| u16::from_be_bytes([two[0], two[1]]))
    }

    /// What follows a length of four bytes.
    fn sized(&mut self) -> Result<&'a [u8], Malformed> {
        let length = usize::from(self.u16()?) << 16 | usize::from(self.u16()?);
        self.take(length)
    }

    fn text(&mut self) -> Result<Text<'a>, Malformed> {
        let bytes = self.u16().and_then(|length| self.take(length.into()))?;
        Ok(Text { bytes, plain: str::from_utf8(bytes).unwrap_or("\u{fffd}") })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A long, a literal, and the literal's text.
    const SAMPLE: &[u8] =
        b"\xCA\xFE\xBA\xBE\0\0\0\x3D\0\x05\x05\0\0\0\0\0\0\0\0\x08\0\x04\x01\0\x02hi";

    #[test]
    fn literals_are_found_past_a_long() {
        let class = Class::parse(SAMPLE).unwrap();
        assert_eq!((class.java, class.strings), (17, vec!["hi".to_owned()]));
    }

    #[test]
    fn a_text_that_many_literals_share_is_kept_once() {
        let start = b"\xCA\xFE\xBA\xBE\0\0\0\x3D\xff\xff\x01\xff\xff";
        let bytes = [start, &[b'a'; 0xffff][..], &b"\x08\0\x01".repeat(0xfffd)].concat();
        assert_eq!(Class::parse(&bytes).unwrap().strings.len(), 1);
    }

    #[test]
    fn damage_is_an_error_and_never_a_panic() {
        assert!((0..SAMPLE.len()).all(|end| Class::parse(&SAMPLE[..end]).is_err()));
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..5000 {
            let mut bytes = SAMPLE.to_vec();
            bytes[random.usize(..SAMPLE.len())] = random.u8(..);
            assert!(Class::parse(&bytes).map_or(0, |class| class.strings.len()) < 5);
        }
    }
}
