//! Finds many fixed phrases in one pass.
//!
//! An automaton takes one dependent step for each byte. No phrase here is short, so it is enough
//! to hash a few bytes at every fourth place, and to compare only where a phrase has that hash.

const GRAM: usize = 6;
const STRIDE: usize = 4;
/// A phrase of this length holds a whole sampled gram, wherever it starts.
const SHORTEST: usize = GRAM + STRIDE - 1;
const BITS: u32 = 15;

struct Entry<T> {
    phrase: &'static [u8],
    /// Where in the phrase the gram is.
    offset: usize,
    tag: T,
}

pub struct Finder<T> {
    /// For each hash, its bucket. Bucket 0 stays empty.
    slots: Box<[u16; 1 << BITS]>,
    buckets: Vec<Vec<Entry<T>>>,
}

impl<T: Copy> Finder<T> {
    pub fn new(phrases: impl IntoIterator<Item = (&'static str, T)>) -> Self {
        let (mut slots, mut buckets) = (Box::new([0; 1 << BITS]), vec![Vec::new()]);
        for (phrase, tag) in phrases {
            assert!(phrase.len() >= SHORTEST, "`{phrase}` is too short to search for");
            let phrase = phrase.as_bytes();
            for (offset, gram) in phrase.windows(GRAM).take(STRIDE).enumerate() {
                let slot = &mut slots[hash(gram)];
                if *slot == 0 {
                    *slot = buckets.len() as u16;
                    buckets.push(Vec::new());
                }
                buckets[usize::from(*slot)].push(Entry { phrase, offset, tag });
            }
        }
        Self { slots, buckets }
    }

    /// Reports each occurrence once, with its start.
    pub fn find(&self, text: &[u8], mut found: impl FnMut(T, usize)) {
        let mut at = 0;
        while let Some(gram) = text.get(at..at + GRAM) {
            let slot = self.slots[hash(gram)];
            if slot != 0 {
                for entry in &self.buckets[usize::from(slot)] {
                    if let Some(start) = at.checked_sub(entry.offset)
                        && text.get(start + entry.phrase.len() - 1) == entry.phrase.last()
                        && text[start..].starts_with(entry.phrase)
                    {
                        found(entry.tag, start);
                    }
                }
            }
            at += STRIDE;
        }
    }
}

#[inline]
fn hash(gram: &[u8]) -> usize {
    let low = u32::from_le_bytes([gram[0], gram[1], gram[2], gram[3]]);
    let word = u64::from(low) | u64::from(u16::from_le_bytes([gram[4], gram[5]])) << 32;
    (word.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - BITS)) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_what_a_plain_search_finds() {
        let phrases = ["aaaaaaaaa", "abababababab", "aaaaaaaaab", "baaaabbaab"];
        let finder = Finder::new(phrases.map(|phrase| (phrase, phrase)));
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let parts = [&phrases[..], &["a", "b", "ab", " "]].concat();
            let text: String = (0..random.usize(..8)).map(|_| parts[random.usize(..8)]).collect();
            let mut found = Vec::new();
            finder.find(text.as_bytes(), |phrase, at| found.push((phrase, at)));
            let mut plain = Vec::new();
            for phrase in phrases {
                let starts = (0..text.len()).filter(|at| text[*at..].starts_with(phrase));
                plain.extend(starts.map(|at| (phrase, at)));
            }
            found.sort();
            plain.sort();
            assert_eq!(found, plain, "{text}");
        }
    }
}
