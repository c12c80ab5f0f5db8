//! A `java` command, in the parts that tuning changes.

use crate::Env;
use crate::units::{self, Unit};

#[derive(Clone, Debug)]
pub struct Jvm {
    pub class_path: Vec<String>,
    pub options: Vec<String>,
    pub heap_bytes: u64,
    /// The main class and its arguments.
    pub main: Vec<String>,
    pub env: Env,
}

impl Jvm {
    /// Reads the words after `java` as an image's entrypoint writes them for an executor:
    /// options with the heap's size, `-cp`, and a main class of Spark's.
    pub fn parse(words: &[String], env: &Env) -> Option<Self> {
        let is_end =
            |three: &[String]| three[0] == "-cp" && three[2].starts_with("org.apache.spark.");
        let (options, rest) = words.split_at(words.windows(3).position(is_end)?);
        let heap = options.iter().rev().find_map(|option| option.strip_prefix("-Xmx"))?;
        Some(Self {
            class_path: rest[1].split(':').map(String::from).collect(),
            options: options.to_vec(),
            heap_bytes: units::bytes(heap, Unit::BYTE)?,
            main: rest[2..].to_vec(),
            env: env.clone(),
        })
    }

    /// The words after `java`.
    pub fn to_words(&self) -> Vec<String> {
        [&["-cp".to_owned(), self.class_path.join(":")][..], &self.options, &self.main].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Option<Jvm> {
        Jvm::parse(&Vec::from_iter(line.split(' ').map(String::from)), &Env::new([]))
    }

    #[test]
    fn only_a_command_for_a_class_of_sparks_is_read() {
        let jvm =
            parse("-Xmx1g --add-opens a/b=c -Xmx2048m -cp conf::jars/* org.apache.spark.E -cp x");
        let jvm = jvm.unwrap();
        assert_eq!((jvm.heap_bytes, jvm.class_path.len()), (2 << 30, 3));
        assert_eq!(
            jvm.to_words().join(" "),
            "-cp conf::jars/* -Xmx1g --add-opens a/b=c -Xmx2048m org.apache.spark.E -cp x"
        );
        for other in
            ["-version", "-Xmx1g -cp a.jar Main", "-cp a.jar org.apache.spark.E", "-Xmx1g -cp"]
        {
            assert!(parse(other).is_none(), "{other}");
        }
    }
}
