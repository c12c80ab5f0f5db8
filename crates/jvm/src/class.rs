//! The constant pool of a class file (JVM specification, section 4.4).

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
        let mut input = Input(bytes.strip_prefix(b"\xCA\xFE\xBA\xBE").ok_or(Malformed)?);
        let (_minor, major, count) = (input.u16()?, input.u16()?, usize::from(input.u16()?));
        let (mut texts, mut literals) = (vec![None], Vec::new());
        while texts.len() < count {
            let mut text = None;
            match input.take(1)?[0] {
                1 => text = Some(input.u16().and_then(|length| input.take(length.into()))?),
                8 => literals.push(usize::from(input.u16()?)),
                7 | 16 | 19 | 20 => drop(input.take(2)?),
                15 => drop(input.take(3)?),
                3 | 4 | 9..=12 | 17 | 18 => drop(input.take(4)?),
                // A long or a double takes two slots.
                5 | 6 => texts.push(input.take(8).map(|_| None)?),
                _ => return Err(Malformed),
            }
            texts.push(text);
        }
        let text = |index: usize| Some(String::from_utf8_lossy((*texts.get(index)?)?).into_owned());
        let strings = literals.into_iter().map(text).collect::<Option<_>>().ok_or(Malformed)?;
        Ok(Self { java: major.saturating_sub(44), strings })
    }
}

struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn take(&mut self, count: usize) -> Result<&'a [u8], Malformed> {
        self.0.split_off(..count).ok_or(Malformed)
    }

    fn u16(&mut self) -> Result<u16, Malformed> {
        self.take(2).map(|two| u16::from_be_bytes([two[0], two[1]]))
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
