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
