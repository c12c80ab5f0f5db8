//! What follows the constant pool: a class's parents, its methods, and what their code does.

use super::layout::{Declaration, Layout};
use super::{Constant, Input, Malformed, Pool};

/// Names are in the JVM's spelling, such as `org/example/Job`.
pub struct Body<'a> {
    /// The oldest Java that can load it.
    pub java: u16,
    pub parent: Option<&'a str>,
    pub interfaces: Vec<&'a str>,
    pub methods: Vec<Method<'a>>,
    pool: Pool<'a>,
    /// The first argument of each bootstrap method.
    recipes: Vec<Option<u16>>,
}

pub struct Method<'a> {
    pub name: &'a str,
    pub descriptor: &'a str,
    flags: u16,
    code: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Member<'a> {
    pub class: &'a str,
    pub name: &'a str,
    pub descriptor: &'a str,
}

/// The instructions that tell what becomes of a literal.
#[derive(Debug, PartialEq, Eq)]
pub enum Step<'a> {
    Literal(&'a str),
    New(&'a str),
    Get(Member<'a>),
    Put(Member<'a>),
    Call(Member<'a>),
    /// Strings are joined: each U+0001 in the recipe takes one value.
    Join {
        recipe: &'a str,
        descriptor: &'a str,
    },
}

impl<'a> Method<'a> {
    fn new(declared: &Declaration<'a>, pool: &Pool<'a>) -> Result<Self, Malformed> {
        let code = match declared.content.map(Input) {
            Some(mut content) => content.take(4).and_then(|_limits| content.sized())?,
            None => &[],
        };
        let (name, descriptor) = (pool.text(declared.name)?, pool.text(declared.descriptor)?);
        Ok(Self { name: name.plain, descriptor: descriptor.plain, flags: declared.flags, code })
    }

    /// Whether `Class.getMethod("main", String[].class)` finds it.
    pub fn is_main(&self) -> bool {
        let takes_words = self.descriptor.starts_with("([Ljava/lang/String;)");
        self.name == "main" && takes_words && self.flags & 0x01 != 0
    }

    pub fn is_static(&self) -> bool {
        self.flags & 0x08 != 0
    }
}

impl<'a> Body<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let class = Layout::read(bytes)?;
        let name = |index: &u16| Ok(class.pool.class_name(*index)?.plain);
        let methods = class.methods.iter().map(|method| Method::new(method, &class.pool));
        Ok(Self {
            java: class.pool.java,
            parent: name(&class.parent).ok(),
            interfaces: class.interfaces.iter().map(name).collect::<Result<_, _>>()?,
            methods: methods.collect::<Result<_, _>>()?,
            recipes: class.attribute("BootstrapMethods")?.map_or(Ok(Vec::new()), recipes)?,
            pool: class.pool,
        })
    }

    /// The classes that this one names in its code or as parents.
    pub fn classes(&self) -> impl Iterator<Item = &'a str> {
        self.pool.constants.iter().filter_map(|constant| {
            let Constant::Class(name) = constant else { return None };
            let name = self.pool.text(*name).ok()?.plain;
            match name.starts_with('[') {
                true => name.trim_start_matches('[').strip_prefix('L')?.strip_suffix(';'),
                false => Some(name),
            }
        })
    }

    pub fn literals(&self) -> impl Iterator<Item = &'a str> {
        (0..self.pool.constants.len()).filter_map(|index| self.literal(index as u16))
    }

    /// The steps of a method in the order of its code, whatever its branches.
    pub fn steps(&self, method: &Method<'a>) -> impl Iterator<Item = Step<'a>> {
        let (code, mut at) = (method.code, 0);
        let instructions = std::iter::from_fn(move || {
            let instruction = code.get(at..at + width(code, at)?)?;
            at += instruction.len();
            Some(instruction)
        });
        instructions.filter_map(|instruction| self.step(instruction))
    }

    fn step(&self, instruction: &[u8]) -> Option<Step<'a>> {
        let index = Input(&instruction[1..]).u16().ok();
        Some(match instruction[0] {
            0x12 => Step::Literal(self.literal(instruction[1].into())?),
            0x13 => Step::Literal(self.literal(index?)?),
            0xb2 | 0xb4 => Step::Get(self.member(index?)?),
            0xb3 | 0xb5 => Step::Put(self.member(index?)?),
            0xb6..=0xb9 => Step::Call(self.member(index?)?),
            0xba => {
                let (bootstrap, signature) = self.pair(index?)?;
                let recipe = self.literal((*self.recipes.get(usize::from(bootstrap))?)?)?;
                let descriptor = self.pool.text(self.pair(signature)?.1).ok()?.plain;
                Step::Join { recipe, descriptor }
            }
            0xbb => Step::New(self.pool.class_name(index?).ok()?.plain),
            _ => return None,
        })
    }

    fn literal(&self, index: u16) -> Option<&'a str> {
        let Constant::Literal(text) = self.pool.constants.get(usize::from(index))? else {
            return None;
        };
        Some(self.pool.text(*text).ok()?.plain)
    }

    fn pair(&self, index: u16) -> Option<(u16, u16)> {
        let Constant::Pair(a, b) = self.pool.constants.get(usize::from(index))? else {
            return None;
        };
        Some((*a, *b))
    }

    fn member(&self, index: u16) -> Option<Member<'a>> {
        let (class, signature) = self.pair(index)?;
        let (name, descriptor) = self.pair(signature)?;
        let text = |index| Some(self.pool.text(index).ok()?.plain);
        let class = self.pool.class_name(class).ok()?.plain;
        Some(Member { class, name: text(name)?, descriptor: text(descriptor)? })
    }
}

fn recipes(table: &[u8]) -> Result<Vec<Option<u16>>, Malformed> {
    let mut table = Input(table);
    let count = table.u16()?;
    let first_argument = |_| {
        let (_method, arguments) = (table.u16()?, table.u16()?);
        Ok(Input(table.take(usize::from(arguments) * 2)?).u16().ok())
    };
    (0..count).map(first_argument).collect()
}

/// The length of the instruction at `at` (JVM specification, section 6.5).
fn width(code: &[u8], at: usize) -> Option<usize> {
    // A switch's table starts at a multiple of four.
    let table = (at + 4) & !3;
    let word =
        |index: usize| Some(i32::from_be_bytes(*code.get(table + 4 * index..)?.first_chunk()?));
    let words = |count: i64| Some(table - at + 4 * usize::try_from(count).ok()?);
    match code.get(at)? {
        0x10 | 0x12 | 0x15..=0x19 | 0x36..=0x3a | 0xa9 | 0xbc => Some(2),
        0x11 | 0x13 | 0x14 | 0x84 | 0x99..=0xa8 | 0xb2..=0xb8 => Some(3),
        0xbb | 0xbd | 0xc0 | 0xc1 | 0xc6 | 0xc7 => Some(3),
        0xc5 => Some(4),
        0xb9 | 0xba | 0xc8 | 0xc9 => Some(5),
        0xc4 => Some(if *code.get(at + 1)? == 0x84 { 6 } else { 4 }),
        0xaa => words(4 + i64::from(word(2)?) - i64::from(word(1)?)),
        0xab => words(2 + 2 * i64::from(word(1)?)),
        _ => Some(1),
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, process};

    use super::*;

    const SOURCE: &str = r#"public class A extends Thread {
        static String kept;
        public static void main(String[] words) {
            switch (words.length) { case 1: case 2: case 3: kept = "near"; }
            switch (words.length) { case 1: case 9000: kept = "far"; }
            System.out.println("said " + kept);
        }
    }"#;

    #[test]
    fn steps_are_read_past_switches_and_damage_never_panics() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("A.java"), SOURCE).unwrap();
        let mut javac = process::Command::new("javac");
        javac.args(["--release", "11", "A.java"]).current_dir(&folder);
        assert!(javac.status().unwrap().success());
        let bytes = fs::read(folder.path().join("A.class")).unwrap();

        let body = Body::parse(&bytes).unwrap();
        assert_eq!((body.java, body.parent), (11, Some("java/lang/Thread")));
        assert!(body.classes().any(|class| class == "java/io/PrintStream"));
        let main = body.methods.iter().find(|method| method.is_main()).unwrap();
        let texts = body.steps(main).filter_map(|step| match step {
            Step::Literal(text) | Step::Join { recipe: text, .. } => Some(text),
            _ => None,
        });
        assert_eq!(texts.collect::<Vec<_>>(), ["near", "far", "said \u{1}"]);

        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..5000 {
            let mut damaged = bytes.clone();
            damaged[random.usize(..bytes.len())] = random.u8(..);
            let Ok(body) = Body::parse(&damaged) else { continue };
            let steps = body.methods.iter().flat_map(|method| body.steps(method)).count();
            assert!(steps + body.classes().count() < bytes.len());
        }
    }
}
