//! A class's `serialVersionUID` (Java Object Serialization Specification, section 4.6).

use sha1::{Digest, Sha1};

use crate::class::{Input, Malformed, Pool};

const PRIVATE: u16 = 0x02;
const STATIC: u16 = 0x08;
const FINAL: u16 = 0x10;
const TRANSIENT: u16 = 0x80;
/// The modifiers that count, of each kind of thing.
const OF_CLASS: u16 = 0x0611;
const OF_FIELD: u16 = 0x00df;
const OF_METHOD: u16 = 0x0d3f;

struct Member<'a> {
    flags: u16,
    name: &'a [u8],
    descriptor: &'a [u8],
    constant: Option<&'a [u8]>,
}

/// The id that a class file declares, or else the one that the JVM computes from its shape.
pub fn class_id(class_file: &[u8]) -> Result<i64, Malformed> {
    let (pool, mut input) = Pool::read(class_file)?;
    let (flags, this, _parent) = (input.u16()?, input.u16()?, input.u16()?);
    let interfaces = (0..input.u16()?).map(|_| pool.class_name(input.u16()?).map(dotted));
    let mut interfaces = interfaces.collect::<Result<Vec<_>, _>>()?;
    let (mut fields, mut methods) = (members(&mut input, &pool)?, members(&mut input, &pool)?);
    let declared = fields.iter().find(|field| {
        field.name == b"serialVersionUID" && field.flags & (STATIC | FINAL) == STATIC | FINAL
    });
    if let Some(field) = declared {
        return pool.long(Input(field.constant.ok_or(Malformed)?).u16()?);
    }
    // A nested class has its true modifiers in this table.
    let nested = attribute(&mut input, &pool, b"InnerClasses")?.and_then(|table| table.get(2..));
    let own = nested.unwrap_or_default().chunks_exact(8).find(|row| row[..2] == this.to_be_bytes());
    let flags = own.map_or(flags, |row| u16::from_be_bytes([row[6], row[7]]));

    let mut shape = Shape(Sha1::new());
    shape.text(&dotted(pool.class_name(this)?));
    shape.flags(flags & OF_CLASS);
    interfaces.sort();
    interfaces.iter().for_each(|name| shape.text(name));
    fields.retain(|field| field.flags & PRIVATE == 0 || field.flags & (STATIC | TRANSIENT) == 0);
    fields.sort_by_key(|field| field.name);
    for field in fields {
        shape.member(field.name, field.flags & OF_FIELD, field.descriptor);
    }
    methods.retain(|method| method.flags & PRIVATE == 0);
    methods
        .sort_by_key(|at| (at.name != b"<clinit>", at.name != b"<init>", at.name, at.descriptor));
    for method in methods {
        let flags = if method.name == b"<clinit>" { STATIC } else { method.flags & OF_METHOD };
        shape.member(method.name, flags, &dotted(method.descriptor));
    }
    Ok(shape.0.finalize()[..8].iter().rev().fold(0, |id, byte| id << 8 | i64::from(*byte)))
}

fn members<'a>(input: &mut Input<'a>, pool: &Pool<'a>) -> Result<Vec<Member<'a>>, Malformed> {
    let count = input.u16()?;
    let member = |_| {
        Ok(Member {
            flags: input.u16()?,
            name: pool.text(input.u16()?)?,
            descriptor: pool.text(input.u16()?)?,
            constant: attribute(input, pool, b"ConstantValue")?,
        })
    };
    (0..count).map(member).collect()
}

/// Reads a whole table of attributes, and keeps one.
fn attribute<'a>(
    input: &mut Input<'a>,
    pool: &Pool,
    wanted: &[u8],
) -> Result<Option<&'a [u8]>, Malformed> {
    let mut found = None;
    for _ in 0..input.u16()? {
        let name = pool.text(input.u16()?)?;
        let length = usize::from(input.u16()?) << 16 | usize::from(input.u16()?);
        found = Some(input.take(length)?).filter(|_| name == wanted).or(found);
    }
    Ok(found)
}

fn dotted(name: &[u8]) -> Vec<u8> {
    name.iter().map(|&byte| if byte == b'/' { b'.' } else { byte }).collect()
}

struct Shape(Sha1);

impl Shape {
    fn text(&mut self, text: &[u8]) {
        self.0.update((text.len() as u16).to_be_bytes());
        self.0.update(text);
    }

    fn flags(&mut self, flags: u16) {
        self.0.update(u32::from(flags).to_be_bytes());
    }

    fn member(&mut self, name: &[u8], flags: u16, descriptor: &[u8]) {
        self.text(name);
        self.flags(flags);
        self.text(descriptor);
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;

    use super::*;

    const SOURCE: &str = r#"
        import java.io.*;
        public class A implements Serializable, Cloneable {
          static Object made = new Object();
          private static int a; private transient int b; protected volatile long[] c; private String d;
          A() {} private A(int x) {} public A(String... x) {}
          synchronized void z(A x) {} void z(int x) {} static native void $y(); private void x() {}
          protected static final class Nested implements Serializable { double e = 0.5; }
          static class Declared implements Serializable { static final long serialVersionUID = -7; }
          public static void main(String[] x) {
            for (Class<?> c : new Class<?>[] {A.class, Nested.class, Declared.class})
              System.out.println(c.getName() + " " + ObjectStreamClass.lookup(c).getSerialVersionUID());
          }
        }"#;

    #[test]
    fn ids_are_the_jvms_own_and_damage_never_panics() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("A.java"), SOURCE).unwrap();
        let run = |program: &str, words: &[&str]| {
            Command::new(program).args(words).current_dir(&folder).output().unwrap().stdout
        };
        run("javac", &["A.java"]);
        let answers = String::from_utf8(run("java", &["-cp", ".", "A"])).unwrap();
        assert_eq!(answers.lines().count(), 3);
        let mut random = fastrand::Rng::with_seed(8);
        for (name, id) in answers.lines().flat_map(|line| line.split_once(' ')) {
            let class = fs::read(folder.path().join(format!("{name}.class"))).unwrap();
            assert_eq!(class_id(&class), Ok(id.parse().unwrap()), "{name}");
            for _ in 0..500 {
                let mut damaged = class.clone();
                damaged[random.usize(..class.len())] = random.u8(..);
                let _ = class_id(&damaged);
            }
        }
    }
}
