//! A class's `serialVersionUID` (Java Object Serialization Specification, section 4.6).

use sha1::{Digest, Sha1};

use crate::class::{Declaration, Input, Layout, Malformed, Pool};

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
}

/// The id that a class file declares, or else the one that the JVM computes from its shape.
pub fn class_id(class_file: &[u8]) -> Result<i64, Malformed> {
    let class = Layout::read(class_file)?;
    let declared = class.fields.iter().find(|field| {
        class.pool.text(field.name).is_ok_and(|name| name.plain == "serialVersionUID")
            && field.flags & (STATIC | FINAL) == STATIC | FINAL
    });
    match declared {
        Some(field) => class.pool.long(Input(field.content.ok_or(Malformed)?).u16()?),
        None => computed_id(&class),
    }
}

fn computed_id(class: &Layout) -> Result<i64, Malformed> {
    let mut shape = Shape(Sha1::new());
    shape.text(&dotted(class.pool.class_name(class.this)?.bytes));
    shape.flags(modifiers(class)? & OF_CLASS);
    let interfaces = class.interfaces.iter().map(|&at| Ok(class.pool.class_name(at)?.bytes));
    let mut interfaces = interfaces.collect::<Result<Vec<_>, _>>()?;
    // A dot is the slash's neighbour, so this is the order of the dotted names too.
    interfaces.sort();
    interfaces.iter().for_each(|name| shape.text(&dotted(name)));

    let mut fields = members(&class.fields, &class.pool)?;
    fields.retain(|field| field.flags & PRIVATE == 0 || field.flags & (STATIC | TRANSIENT) == 0);
    fields.sort_by_key(|field| field.name);
    for field in fields {
        shape.member(field.name, field.flags & OF_FIELD, field.descriptor);
    }

    let mut methods = members(&class.methods, &class.pool)?;
    methods.retain(|method| method.flags & PRIVATE == 0);
    methods
        .sort_by_key(|at| (at.name != b"<clinit>", at.name != b"<init>", at.name, at.descriptor));
    for method in methods {
        let flags = if method.name == b"<clinit>" { STATIC } else { method.flags & OF_METHOD };
        shape.member(method.name, flags, &dotted(method.descriptor));
    }
    Ok(shape.0.finalize()[..8].iter().rev().fold(0, |id, byte| id << 8 | i64::from(*byte)))
}

/// A nested class has its true modifiers in a table.
fn modifiers(class: &Layout) -> Result<u16, Malformed> {
    let table = class.attribute("InnerClasses")?.and_then(|table| table.get(2..));
    let mut rows = table.unwrap_or_default().chunks_exact(8);
    let own = rows.find(|row| row[..2] == class.this.to_be_bytes());
    Ok(own.map_or(class.flags, |row| u16::from_be_bytes([row[6], row[7]])))
}

fn members<'a>(declared: &[Declaration], pool: &Pool<'a>) -> Result<Vec<Member<'a>>, Malformed> {
    let member = |&Declaration { flags, name, descriptor, .. }: &Declaration| {
        Ok(Member { flags, name: pool.text(name)?.bytes, descriptor: pool.text(descriptor)?.bytes })
    };
    declared.iter().map(member).collect()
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
