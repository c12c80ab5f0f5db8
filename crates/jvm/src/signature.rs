//! Whether a jar's signature file belongs to its manifest (`SignatureFileVerifier`).

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::jar::attribute;

/// Gives the digest in Base64.
type Digest = fn(&[u8]) -> String;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// It signs this manifest, or there is no telling.
    Fits,
    /// It signs another manifest, in a way that some JVMs ignore as too weak.
    Doubtful,
    /// It signs another manifest, and the JVM refuses the jar.
    Refused,
}

/// Compares the digests in a `.SF` file with the manifest. The signature itself is not verified.
pub fn judge(signature_file: &[u8], manifest: &[u8]) -> Verdict {
    let main = main_section(manifest);
    let algorithms: [(&str, Digest, Verdict); 5] = [
        ("SHA-512", digest::<sha2::Sha512>, Verdict::Refused),
        ("SHA-384", digest::<sha2::Sha384>, Verdict::Refused),
        ("SHA-256", digest::<sha2::Sha256>, Verdict::Refused),
        ("SHA-1", sha1, Verdict::Doubtful),
        ("SHA1", sha1, Verdict::Doubtful),
    ];
    // Only the main section is of interest, and the rest may be megabytes.
    let header = main_section(signature_file);
    for (name, digest, if_wrong) in algorithms {
        let matches = |what: &str, bytes| {
            attribute(header, &format!("{name}-Digest-{what}"))
                .map(|stated| stated == digest(bytes))
        };
        let sections_are_gone = main.len() == manifest.len();
        match matches("Manifest-Main-Attributes", main) {
            Some(true) => return Verdict::Fits,
            Some(false) if matches("Manifest", manifest) != Some(true) => return if_wrong,
            None if sections_are_gone && matches("Manifest", manifest) == Some(false) => {
                return Verdict::Doubtful;
            }
            _ => {}
        }
    }
    Verdict::Fits
}

/// Up to and with the first empty line.
fn main_section(text: &[u8]) -> &[u8] {
    let mut end = 0;
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        end += line.len();
        if matches!(line, b"\n" | b"\r\n") {
            break;
        }
    }
    &text[..end]
}

fn digest<D: sha2::Digest>(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(D::digest(bytes))
}

fn sha1(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(<sha1::Sha1 as sha1::Digest>::digest(bytes))
}
