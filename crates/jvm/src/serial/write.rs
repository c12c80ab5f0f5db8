//! Writes a tree of plain values as a Java serialization stream.

use std::collections::HashMap;

use super::{FIRST_HANDLE, HAS_WRITE_METHOD, MAGIC, SERIALIZABLE};
use crate::utf;

const ENUM: u8 = 0x10;
/// Makes the reader forget its handles.
const RESET: u8 = 0x79;

/// Classes have dotted names. Objects of one class must all have the same fields.
pub enum Data<'a> {
    Flag(bool),
    Int(i32),
    Text(&'a str),
    /// A `java.lang.Class`, of a class with no fields.
    Class(&'a str),
    /// An enum's class, and the name of one of its constants.
    Constant(&'a str, &'a str),
    Object(&'a str, Vec<(&'a str, Data<'a>)>),
    /// An object whose own code reads further values after its fields.
    Custom(&'a str, Vec<(&'a str, Data<'a>)>, Vec<Data<'a>>),
}

/// `id` gives the `serialVersionUID` of a class. It is asked once for each.
pub fn write<E>(data: &Data, id: &mut dyn FnMut(&str) -> Result<i64, E>) -> Result<Vec<u8>, E> {
    let mut writer = Writer { bytes: MAGIC.to_vec(), handles: 0, classes: HashMap::new(), id };
    writer.value(data)?;
    Ok(writer.bytes)
}

/// What `write` gave, as a further object of a stream that has begun.
pub fn continuation(stream: &[u8]) -> Vec<u8> {
    [&[RESET], stream.strip_prefix(MAGIC).unwrap_or(stream)].concat()
}

impl Data<'_> {
    fn kind(&self) -> u8 {
        match self {
            Self::Flag(_) => b'Z',
            Self::Int(_) => b'I',
            _ => b'L',
        }
    }
}

struct Writer<'a, 'i, E> {
    bytes: Vec<u8>,
    handles: u32,
    classes: HashMap<&'a str, u32>,
    id: &'i mut dyn FnMut(&str) -> Result<i64, E>,
}

impl<'a, E> Writer<'a, '_, E> {
    fn value(&mut self, data: &Data<'a>) -> Result<(), E> {
        match data {
            Data::Flag(flag) => self.bytes.push((*flag).into()),
            Data::Int(number) => self.bytes.extend(number.to_be_bytes()),
            Data::Text(text) => self.string(text),
            Data::Class(class) => self.instance(0x76, class, SERIALIZABLE, &[])?,
            Data::Constant(class, name) => {
                self.instance(0x7e, class, SERIALIZABLE | ENUM, &[])?;
                self.string(name);
            }
            Data::Object(class, fields) => self.instance(0x73, class, SERIALIZABLE, fields)?,
            Data::Custom(class, fields, written) => {
                self.instance(0x73, class, SERIALIZABLE | HAS_WRITE_METHOD, fields)?;
                for data in written {
                    match data {
                        Data::Flag(_) => self.bytes.extend([0x77, 1]),
                        Data::Int(_) => self.bytes.extend([0x77, 4]),
                        _ => {}
                    }
                    self.value(data)?;
                }
                self.bytes.push(0x78);
            }
        }
        Ok(())
    }

    fn instance(
        &mut self,
        tag: u8,
        class: &'a str,
        flags: u8,
        fields: &[(&str, Data<'a>)],
    ) -> Result<(), E> {
        let mut fields: Vec<_> = fields.iter().collect();
        fields.sort_by_key(|(name, data)| (data.kind() == b'L', *name));
        self.bytes.push(tag);
        self.describe(class, flags, &fields)?;
        self.handles += 1;
        fields.iter().try_for_each(|(_, data)| self.value(data))
    }

    fn describe(&mut self, class: &'a str, flags: u8, fields: &[&(&str, Data)]) -> Result<(), E> {
        if let Some(handle) = self.classes.get(class) {
            self.bytes.push(0x71);
            self.bytes.extend((FIRST_HANDLE as u32 + handle).to_be_bytes());
            return Ok(());
        }
        self.classes.insert(class, self.handles);
        self.handles += 1;
        self.short_text(0x72, &utf::encode(class));
        let id = if flags & ENUM == 0 { (self.id)(class)? } else { 0 };
        self.bytes.extend(id.to_be_bytes());
        self.bytes.push(flags);
        self.bytes.extend((fields.len() as u16).to_be_bytes());
        for (name, data) in fields {
            self.short_text(data.kind(), &utf::encode(name));
            if data.kind() == b'L' {
                // Java matches a field by its name, and checks the value's type as it assigns it.
                self.string("Ljava/lang/Object;");
            }
        }
        // No annotation, and no parent.
        self.bytes.extend([0x78, 0x70]);
        Ok(())
    }

    fn string(&mut self, text: &str) {
        let text = utf::encode(text);
        self.handles += 1;
        if text.len() <= u16::MAX.into() {
            return self.short_text(0x74, &text);
        }
        self.bytes.push(0x7c);
        self.bytes.extend((text.len() as u64).to_be_bytes());
        self.bytes.extend(text);
    }

    fn short_text(&mut self, tag: u8, text: &[u8]) {
        self.bytes.push(tag);
        self.bytes.extend((text.len() as u16).to_be_bytes());
        self.bytes.extend(text);
    }
}

#[cfg(test)]
mod tests {
    use super::super::Graph;
    use super::*;

    #[test]
    fn what_is_written_reads_back() {
        let mut random = fastrand::Rng::with_seed(9);
        for length in [0, 1, 5, 70_000] {
            let mut text = || (0..length).map(|_| random.char(..)).collect::<String>();
            let texts = [text(), text(), text()];
            let pair =
                |text| Data::Object("P", vec![("a", Data::Text(text)), ("b", Data::Int(-3))]);
            let written = [Data::Int(3)].into_iter().chain(texts.iter().map(|text| pair(text)));
            let fields = vec![("of", Data::Class("C")), ("unit", Data::Constant("E", "DAYS"))];
            let list = Data::Custom("L", fields, written.collect());
            let graph = Graph::read(&write(&list, &mut |_| Ok::<_, ()>(1)).unwrap()).unwrap();
            assert_eq!(graph.root().field("unit").unwrap().text(), Some("DAYS"));
            let read = graph.root().items().map(|pair| {
                (pair.field("a").unwrap().text().unwrap(), pair.field("b").unwrap().number())
            });
            assert!(read.eq(texts.iter().map(|text| (text.as_str(), Some(-3)))));
        }
    }
}
