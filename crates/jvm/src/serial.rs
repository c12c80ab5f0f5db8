//! Reads a Java serialization stream into a graph of plain values, without any of its classes.

mod id;
mod write;

use std::cell::Cell;
use std::rc::Rc;

pub use id::class_id;
pub use write::{Data, continuation, write};

const MAGIC: &[u8] = b"\xac\xed\x00\x05";
const MAX_DEPTH: usize = 100;
/// A value of one byte takes up to 32 in memory, so the stream's length is too loose a bound.
const MAX_VALUES: usize = 1 << 23;
/// What `Graph::extract` may visit, in bytes. An element counts as the least that a copy takes.
const MAX_EXTRACTED: usize = 256 << 20;
const ELEMENT_BYTES: usize = 32;
const FIRST_HANDLE: i64 = 0x7e_0000;
const HAS_WRITE_METHOD: u8 = 0x01;
const SERIALIZABLE: u8 = 0x02;
const EXTERNALIZABLE: u8 = 0x04;

#[derive(Debug, thiserror::Error)]
#[error("not a readable Java serialization stream: {0}")]
pub struct Malformed(&'static str);

type Result<T> = std::result::Result<T, Malformed>;

/// The first object of a stream, with all that it refers to. References may form cycles.
pub struct Graph {
    nodes: Vec<Node>,
    root: Value,
    /// How much more may be visited, or `None` once that was passed.
    allowance: Cell<Option<usize>>,
}

/// One value of a graph.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    graph: &'a Graph,
    value: Value,
}

/// Booleans and characters count as numbers, and floating-point values as their bits.
#[derive(Clone, Copy)]
enum Value {
    Null,
    Number(i64),
    Node(usize),
}

enum Node {
    /// Its content is still being read.
    Open,
    Text(String),
    Class(Rc<Class>),
    Object {
        class: Rc<Class>,
        fields: Vec<(Rc<str>, Value)>,
        items: Vec<Value>,
    },
}

struct Class {
    name: String,
    flags: u8,
    fields: Vec<(u8, Rc<str>)>,
    parent: Option<Rc<Class>>,
    ancestors: usize,
}

impl Graph {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let bytes = bytes.strip_prefix(MAGIC).ok_or(Malformed("no magic number"))?;
        let mut reader = Reader { bytes, nodes: Vec::new(), reads: 0 };
        let root = reader.value(0)?;
        Ok(Self { nodes: reader.nodes, root, allowance: Cell::new(Some(usize::MAX)) })
    }

    pub fn root(&self) -> Item<'_> {
        Item { graph: self, value: self.root }
    }

    /// What `read` makes of the root. References let a short stream show one value any number of
    /// times, so past a limit the graph looks empty to `read`, and its result is dropped.
    pub fn extract<T>(self, read: impl FnOnce(Item) -> T) -> Result<T> {
        self.allowance.set(Some(MAX_EXTRACTED));
        let result = read(self.root());
        self.spend(0).map(|()| result).ok_or(Malformed("its references expand too far"))
    }

    fn spend(&self, bytes: usize) -> Option<()> {
        self.allowance.update(|left| left?.checked_sub(bytes));
        self.allowance.get().map(drop)
    }
}

impl<'a> Item<'a> {
    pub fn number(self) -> Option<i64> {
        if let Value::Number(number) = self.value { Some(number) } else { None }
    }

    /// A string, or the name of an enum constant.
    pub fn text(self) -> Option<&'a str> {
        let Node::Text(text) = self.node()? else { return None };
        self.graph.spend(text.len()).map(|()| text.as_str())
    }

    pub fn class(self) -> Option<&'a str> {
        if let Node::Object { class, .. } = self.node()? { Some(&class.name) } else { None }
    }

    pub fn field(self, name: &str) -> Option<Self> {
        let Node::Object { fields, .. } = self.node()? else { return None };
        self.graph.spend(fields.len())?;
        fields.iter().rfind(|(field, _)| **field == *name).map(|&(_, value)| Self { value, ..self })
    }

    /// An array's elements, or the objects that a class wrote by its own code: a list's elements,
    /// or a map's keys and values by turns.
    pub fn items(self) -> impl Iterator<Item = Self> {
        let items =
            if let Some(Node::Object { items, .. }) = self.node() { &items[..] } else { &[] };
        let visit = move |&value| self.graph.spend(ELEMENT_BYTES).map(|()| Self { value, ..self });
        items.iter().map_while(visit)
    }

    fn node(self) -> Option<&'a Node> {
        if let Value::Node(index) = self.value { self.graph.nodes.get(index) } else { None }
    }
}

struct Reader<'a> {
    bytes: &'a [u8],
    nodes: Vec<Node>,
    reads: usize,
}

impl<'a> Reader<'a> {
    fn value(&mut self, depth: usize) -> Result<Value> {
        if depth > MAX_DEPTH {
            return Err(Malformed("it nests too deeply"));
        }
        match self.take(1)?[0] {
            0x70 => Ok(Value::Null),
            0x71 => {
                let index = usize::try_from(self.number(4)? - FIRST_HANDLE).ok();
                index
                    .filter(|index| *index < self.nodes.len())
                    .map(Value::Node)
                    .ok_or(Malformed("a reference leads nowhere"))
            }
            0x72 => self.node(|reader| reader.class_description(depth + 1)),
            0x73 => self.instance(depth, Self::object),
            0x74 => self.node(|reader| reader.text(2).map(Node::Text)),
            0x75 => self.instance(depth, Self::array),
            0x76 => self.instance(depth, |_, class, _| Ok(Node::Class(class))),
            0x7c => self.node(|reader| reader.text(8).map(Node::Text)),
            0x7e => self.instance(depth, Self::constant),
            _ => Err(Malformed("an unknown kind of value")),
        }
    }

    /// The handle is given out before the content is read, since the content may refer to it.
    fn node(&mut self, content: impl FnOnce(&mut Self) -> Result<Node>) -> Result<Value> {
        let index = self.nodes.len();
        self.nodes.push(Node::Open);
        self.nodes[index] = content(self)?;
        Ok(Value::Node(index))
    }

    fn instance(
        &mut self,
        depth: usize,
        content: fn(&mut Self, Rc<Class>, usize) -> Result<Node>,
    ) -> Result<Value> {
        let class = self.class(depth + 1)?.ok_or(Malformed("an object has no class"))?;
        self.node(|reader| content(reader, class, depth + 1))
    }

    fn class(&mut self, depth: usize) -> Result<Option<Rc<Class>>> {
        match self.value(depth)? {
            Value::Node(index) if let Node::Class(class) = &self.nodes[index] => {
                Ok(Some(class.clone()))
            }
            Value::Null => Ok(None),
            _ => Err(Malformed("a class was expected")),
        }
    }

    fn class_description(&mut self, depth: usize) -> Result<Node> {
        let name = self.text(2)?;
        let flags = self.take(9)?[8];
        let mut fields = Vec::new();
        for _ in 0..self.number(2)? {
            let kind = self.take(1)?[0];
            fields.push((kind, self.text(2)?.into()));
            if matches!(kind, b'L' | b'[') {
                self.value(depth)?;
            }
        }
        self.written(depth)?;
        let parent = self.class(depth)?;
        let ancestors = parent.as_ref().map_or(0, |parent| parent.ancestors + 1);
        if ancestors > MAX_DEPTH {
            return Err(Malformed("it nests too deeply"));
        }
        Ok(Node::Class(Rc::new(Class { name, flags, fields, parent, ancestors })))
    }

    fn object(&mut self, class: Rc<Class>, depth: usize) -> Result<Node> {
        let (mut fields, mut items) = (Vec::new(), Vec::new());
        let lineage: Vec<_> =
            std::iter::successors(Some(&class), |class| class.parent.as_ref()).collect();
        let lineage = if class.flags & EXTERNALIZABLE == 0 { &lineage[..] } else { &lineage[..1] };
        for level in lineage.iter().rev() {
            for (kind, name) in &level.fields {
                fields.push((name.clone(), self.typed(*kind, depth)?));
            }
            if level.flags & (HAS_WRITE_METHOD | EXTERNALIZABLE) != 0 {
                items.extend(self.written(depth)?);
            }
        }
        Ok(Node::Object { class, fields, items })
    }

    fn array(&mut self, class: Rc<Class>, depth: usize) -> Result<Node> {
        let kind = class.name.as_bytes().get(1).copied().unwrap_or_default();
        let items = (0..self.number(4)?).map(|_| self.typed(kind, depth)).collect::<Result<_>>()?;
        Ok(Node::Object { class, fields: Vec::new(), items })
    }

    fn constant(&mut self, _: Rc<Class>, depth: usize) -> Result<Node> {
        match self.value(depth)? {
            Value::Node(index)
                if let Node::Text(name) = &self.nodes[index]
                    && name.len() <= 255 =>
            {
                Ok(Node::Text(name.clone()))
            }
            _ => Err(Malformed("an enum constant has no name")),
        }
    }

    /// What a class's own code wrote, without the raw bytes between the objects.
    fn written(&mut self, depth: usize) -> Result<Vec<Value>> {
        let mut items = Vec::new();
        loop {
            match self.bytes.first() {
                Some(0x78) => return self.take(1).map(|_| items),
                Some(&block @ (0x77 | 0x7a)) => {
                    self.take(1)?;
                    self.counted(if block == 0x77 { 1 } else { 4 })?;
                }
                _ => items.push(self.value(depth)?),
            }
        }
    }

    fn typed(&mut self, kind: u8, depth: usize) -> Result<Value> {
        let width = match kind {
            b'L' | b'[' => return self.value(depth),
            b'B' | b'Z' => 1,
            b'C' | b'S' => 2,
            b'I' | b'F' => 4,
            b'J' | b'D' => 8,
            _ => return Err(Malformed("an unknown kind of field")),
        };
        self.number(width).map(Value::Number)
    }

    fn text(&mut self, width: usize) -> Result<String> {
        self.counted(width).map(crate::utf::decode)
    }

    fn counted(&mut self, width: usize) -> Result<&'a [u8]> {
        let length =
            self.take(width)?.iter().fold(0usize, |sum, byte| sum << 8 | usize::from(*byte));
        self.take(length)
    }

    fn number(&mut self, width: usize) -> Result<i64> {
        let bytes = self.take(width)?;
        Ok(bytes[1..].iter().fold((bytes[0] as i8).into(), |sum, byte| sum << 8 | i64::from(*byte)))
    }

    fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        self.reads += 1;
        if self.reads > MAX_VALUES {
            return Err(Malformed("it holds too many values"));
        }
        self.bytes.split_off(..count).ok_or(Malformed("it is cut off"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An `ArrayList` of "a", `TimeUnit.DAYS`, an `int[]` of -2, `Long` 7 and the list itself.
    const LIST: &[u8] = include_bytes!("../tests/list.ser");

    #[test]
    fn a_cyclic_list_written_by_java_is_read() {
        let graph = Graph::read(LIST).unwrap();
        let items: Vec<_> = graph.root().items().collect();
        assert_eq!([items[0].text(), items[1].text()], [Some("a"), Some("DAYS")]);
        assert_eq!(items[2].items().next().unwrap().number(), Some(-2));
        assert_eq!(items[3].field("value").unwrap().number(), Some(7));
        assert_eq!(items[4].class(), Some("java.util.ArrayList"));
    }

    #[test]
    fn damage_never_panics() {
        for at in 0..LIST.len() {
            assert!(Graph::read(&LIST[..at]).is_err());
            for byte in [0x00, 0x71, 0x73, 0x7c, 0x7f, 0xff] {
                let mut damaged = LIST.to_vec();
                damaged[at] = byte;
                let _ = Graph::read(&damaged);
            }
        }
    }

    #[test]
    fn references_expand_only_so_far() {
        // An array that holds one text of 64 KiB again and again.
        let total = |count: u32| {
            let array = b"\x75\x72\0\x02[L\0\0\0\0\0\0\0\0\x02\0\0\x78\x70";
            let again = b"\x71\0\x7e\0\x02".repeat(count as usize - 1);
            let parts: [&[u8]; 6] =
                [MAGIC, array, &count.to_be_bytes(), b"\x74\xff\xff", &[b'a'; 0xffff], &again];
            let graph = Graph::read(&parts.concat()).unwrap();
            graph.extract(|root| root.items().filter_map(Item::text).map(str::len).sum::<usize>())
        };
        assert_eq!(total(1000).unwrap(), 1000 * 0xffff);
        assert_eq!(total(5000).unwrap_err().0, "its references expand too far");
    }

    #[test]
    fn a_walk_around_a_cycle_ends() {
        let walk = |root: Item| std::iter::successors(Some(root), |at| at.items().nth(4)).count();
        assert!(Graph::read(LIST).unwrap().extract(walk).is_err());
    }

    #[test]
    fn depth_and_size_are_bounded() {
        let fault = |parts: &[&[u8]]| Graph::read(&parts.concat()).err().unwrap().0;
        assert_eq!(fault(&[MAGIC, &[0x73; 100_000]]), "it nests too deeply");
        let bytes = b"\x75\x72\0\x02[B\0\0\0\0\0\0\0\0\x02\0\0\x78\x70\x7f\xff\xff\xff";
        assert_eq!(fault(&[MAGIC, bytes, &vec![0; MAX_VALUES]]), "it holds too many values");
    }
}
