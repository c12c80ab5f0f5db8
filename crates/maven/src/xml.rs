//! A small XML tree. Published POMs hold undeclared entities and stray encodings in their prose,
//! so both are tolerated; a DTD is never followed.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::Error;

pub(crate) const MAX_BYTES: u64 = 8 << 20;
const MAX_DEPTH: usize = 100;

#[derive(Debug, Default)]
pub struct Element {
    pub name: String,
    pub attributes: Vec<(String, String)>,
    pub text: String,
    pub children: Vec<Element>,
}

impl Element {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|cause| Error::invalid(cause.to_string()))?;
        if bytes.len() as u64 > MAX_BYTES {
            return Err(Error::invalid(format!("larger than the limit of {MAX_BYTES} bytes")));
        }
        Self::parse(&jvm::decode_xml(&bytes))
    }

    pub fn parse(text: &str) -> Result<Self, Error> {
        let mut reader = Reader::from_str(text);
        reader.config_mut().expand_empty_elements = true;
        build(&mut reader).map_err(|cause| {
            let read = text.bytes().take(reader.buffer_position() as usize);
            let line = 1 + read.filter(|&byte| byte == b'\n').count();
            Error::invalid(format!("bad XML on line {line}: {cause}"))
        })
    }

    pub fn child(&self, name: &str) -> Option<&Element> {
        self.children.iter().find(|child| child.name == name)
    }

    /// The first element at a path such as `parent/version`.
    pub fn find(&self, path: &str) -> Option<&Element> {
        path.split('/').try_fold(self, Element::child)
    }

    /// Every element at `path`, within the first of each of its ancestors.
    pub fn all<'a>(&'a self, path: &'a str) -> impl Iterator<Item = &'a Element> {
        let (holder, name) = match path.rsplit_once('/') {
            Some((holder, name)) => (self.find(holder), name),
            None => (Some(self), path),
        };
        holder.into_iter().flat_map(|holder| &holder.children).filter(move |e| e.name == name)
    }

    /// The trimmed text at `path`, unless there is none.
    pub fn value(&self, path: &str) -> Option<&str> {
        self.find(path).map(|element| element.text.trim()).filter(|text| !text.is_empty())
    }

    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

type Fault = Box<dyn std::error::Error>;

fn build(reader: &mut Reader<&[u8]>) -> Result<Element, Fault> {
    let mut ancestors = Vec::new();
    let mut current = Element::default();
    loop {
        match reader.read_event()? {
            Event::Start(_) if ancestors.len() == MAX_DEPTH => {
                return Err(format!("nested deeper than {MAX_DEPTH} levels").into());
            }
            Event::Start(tag) => ancestors.push(std::mem::replace(&mut current, opened(&tag)?)),
            Event::End(_) => {
                let parent = ancestors.pop().ok_or("an end tag without a start")?;
                if ancestors.is_empty() {
                    return Ok(current);
                }
                let closed = std::mem::replace(&mut current, parent);
                current.children.push(closed);
            }
            Event::Text(text) if current.children.is_empty() => current.text.push_str(&text),
            Event::CData(text) => current.text.push_str(&text),
            Event::GeneralRef(name) => {
                current.text.extend(name.resolve_char_ref()?);
                current.text.extend(quick_xml::escape::resolve_xml_entity(&name));
            }
            Event::Eof => return Err("the document ends early".into()),
            _ => {}
        }
    }
}

fn opened(tag: &BytesStart) -> Result<Element, Fault> {
    let mut element = Element { name: tag.name().0.to_owned(), ..Element::default() };
    for attribute in tag.attributes() {
        let attribute = attribute?;
        // The parser's own message would quote the value, which may be a password.
        let value = attribute.normalized_value(XmlVersion::Implicit1_0);
        let value = value.map_err(|_| format!("a stray `&` in {}", attribute.key.0))?;
        element.attributes.push((attribute.key.0.to_owned(), value.into_owned()));
    }
    Ok(element)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = "\u{feff}\r\n<?xml version='1.0' encoding='ISO-8859-1'?><!DOCTYPE p>\
        <p k='&lt;'><a><b> x&amp;&#65;<!-- c --><![CDATA[<]]>&oslash; </b><b/></a></p>";

    #[test]
    fn reads_what_published_poms_hold() {
        let root = Element::parse(SAMPLE).unwrap();
        assert_eq!(root.value("a/b"), Some("x&A<"));
        assert_eq!((root.all("a/b").count(), root.attribute("k")), (2, Some("<")));
    }

    #[test]
    fn every_cut_off_document_is_refused() {
        for (end, _) in SAMPLE.char_indices() {
            assert!(Element::parse(&SAMPLE[..end]).is_err(), "{}", &SAMPLE[..end]);
        }
    }

    #[test]
    fn files_are_read_however_they_were_saved() {
        let utf16 = "\u{feff}<p><a>é</a></p>".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [utf16, b"<p><a>\xe9</a></p>".to_vec()] {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, bytes).unwrap();
            assert_eq!(Element::read(file.path()).unwrap().value("a"), Some("é"));
        }
    }

    #[test]
    fn deep_nesting_is_refused() {
        let error = Element::parse(&"<a>".repeat(100_000)).unwrap_err();
        assert_eq!(error.message, "bad XML on line 1: nested deeper than 100 levels");
    }
}
