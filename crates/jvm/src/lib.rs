//! The JVM's file formats: jars, class files and properties.

pub mod class;
pub mod jar;
pub mod properties;
pub mod serial;
pub mod signature;
mod utf;

use std::borrow::Cow;

/// Reads text as UTF-8, or as its byte-order mark says, and tells whether it had such a mark.
pub fn decode(bytes: &[u8]) -> (Cow<'_, str>, bool) {
    (encoding_rs::UTF_8.decode(bytes).0, encoding_rs::Encoding::for_bom(bytes).is_some())
}

/// As `decode`, but what is not UTF-8 is Windows-1252, of which Latin-1 is a part. The bytes decide
/// rather than the declaration, which editors leave as it was.
pub fn decode_xml(bytes: &[u8]) -> Cow<'_, str> {
    let is_utf8 = str::from_utf8(bytes).is_ok();
    if is_utf8 { encoding_rs::UTF_8 } else { encoding_rs::WINDOWS_1252 }.decode(bytes).0
}
