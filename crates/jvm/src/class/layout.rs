//! The tables after the constant pool (JVM specification, sections 4.1 and 4.5 to 4.7).

use super::{Input, Malformed, Pool};

/// Each `u16` but the flags is an index into the pool.
pub(crate) struct Layout<'a> {
    pub pool: Pool<'a>,
    pub flags: u16,
    pub this: u16,
    pub parent: u16,
    pub interfaces: Vec<u16>,
    pub fields: Vec<Declaration<'a>>,
    pub methods: Vec<Declaration<'a>>,
    attributes: &'a [u8],
}

/// A field or a method.
pub(crate) struct Declaration<'a> {
    pub flags: u16,
    pub name: u16,
    pub descriptor: u16,
    /// A field's `ConstantValue`, or a method's `Code`.
    pub content: Option<&'a [u8]>,
}

impl<'a> Layout<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let (pool, mut input) = Pool::read(bytes)?;
        let (flags, this, parent) = (input.u16()?, input.u16()?, input.u16()?);
        let interfaces = (0..input.u16()?).map(|_| input.u16()).collect::<Result<_, _>>()?;
        let fields = declarations(&mut input, &pool, "ConstantValue")?;
        let methods = declarations(&mut input, &pool, "Code")?;
        Ok(Self { pool, flags, this, parent, interfaces, fields, methods, attributes: input.0 })
    }

    /// One of the class's own attributes.
    pub fn attribute(&self, name: &str) -> Result<Option<&'a [u8]>, Malformed> {
        attribute(&mut Input(self.attributes), &self.pool, name)
    }
}

fn declarations<'a>(
    input: &mut Input<'a>,
    pool: &Pool,
    content: &str,
) -> Result<Vec<Declaration<'a>>, Malformed> {
    let count = input.u16()?;
    let declaration = |_| {
        let (flags, name, descriptor) = (input.u16()?, input.u16()?, input.u16()?);
        Ok(Declaration { flags, name, descriptor, content: attribute(input, pool, content)? })
    };
    (0..count).map(declaration).collect()
}

/// Reads a whole table of attributes, and keeps one.
fn attribute<'a>(
    input: &mut Input<'a>,
    pool: &Pool,
    wanted: &str,
) -> Result<Option<&'a [u8]>, Malformed> {
    let mut found = None;
    for _ in 0..input.u16()? {
        let (name, content) = (pool.text(input.u16()?)?.plain, input.sized()?);
        found = found.or((name == wanted).then_some(content));
    }
    Ok(found)
}
