//! Hadoop's configuration, as its `Configuration` class reads and writes it: layers of XML with
//! includes, `final` properties and variables.

use std::collections::HashMap;
use std::fmt::Write;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use roxmltree::{Document, Node, ParsingOptions};

use crate::{Error, Result, entities};

const MAX_SUBSTITUTIONS: usize = 20;
const MAX_FILES: usize = 256;
const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_NESTING: usize = 32;
/// Far beyond `MAX_NESTING`, since it is checked on a rough count.
const MAX_OPEN_TAGS: usize = 200;
const RPC_TIMEOUT: &str = "ipc.client.rpc-timeout.ms";

/// A document's properties: key, value, and whether it is final.
pub type Layer = Vec<(String, String, bool)>;

#[derive(Clone, Default)]
pub struct Site {
    properties: HashMap<String, Property>,
    /// Java's system properties, and the environment as `env.NAME`.
    variables: HashMap<String, String>,
    /// Where files are looked up, in class path order.
    folders: Vec<PathBuf>,
    files: Vec<PathBuf>,
    assignments: usize,
}

#[derive(Clone)]
struct Property {
    /// A property can be made final without a value.
    value: Option<String>,
    is_final: bool,
    source: Arc<str>,
    order: usize,
}

impl Site {
    pub fn new(folders: Vec<PathBuf>, variables: HashMap<String, String>) -> Self {
        Self { folders, variables, ..Self::default() }
    }

    /// Lays the file of this name from the first folder that has one over what is there.
    pub fn load(&mut self, name: &str) -> Result<()> {
        self.find(name).map_or(Ok(()), |path| self.load_file(&path, 0))
    }

    /// As `load`, for a document that is not a file, such as Hadoop's defaults.
    pub fn load_text(&mut self, source: &str, xml: &str) -> Result<()> {
        self.parse(Path::new(source), xml, 0)
    }

    /// What has been loaded, oldest first.
    pub fn into_layer(self) -> Layer {
        let mut all = Vec::from_iter(self.properties);
        all.sort_by_key(|(_, property)| property.order);
        all.into_iter().map(|(key, it)| (key, it.value.unwrap_or_default(), it.is_final)).collect()
    }

    /// As `load_text`, for a document that has been read before.
    pub fn load_layer(&mut self, source: &str, layer: &Layer) {
        let source = source.into();
        self.properties.reserve(layer.len());
        layer.iter().for_each(|(key, value, is_final)| self.lay(key, value, *is_final, &source));
    }

    /// A site that reads from the same folders, with nothing loaded.
    pub fn sibling(&self) -> Self {
        Self::new(self.folders.clone(), self.variables.clone())
    }

    pub fn folders(&self) -> &[PathBuf] {
        &self.folders
    }

    /// The files read so far.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Sets a value as code does, which overrides even a final one.
    pub fn set(&mut self, key: &str, value: &str, source: &str) {
        let is_final = self.properties.get(key).is_some_and(|old| old.is_final);
        self.assign(key, Some(value), is_final, source.into());
    }

    /// The value, expanded and trimmed. A blank one counts as none.
    pub fn get(&self, key: &str) -> Option<String> {
        let value = self.expand(self.raw(key)?);
        Some(value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    pub fn list(&self, key: &str) -> Vec<String> {
        let text = self.get(key).unwrap_or_default();
        text.split([',', '\n'])
            .map(str::trim)
            .filter(|item| !item.is_empty())
            .map(Into::into)
            .collect()
    }

    pub fn number(&self, key: &str) -> Result<Option<i64>> {
        let invalid = |text| {
            let source = self.source(key).unwrap_or_default();
            Error::Invalid(format!("{key} is `{text}` in {source}, which is not a whole number"))
        };
        self.get(key).map(|text| text.parse().map_err(|_| invalid(text))).transpose()
    }

    pub fn source(&self, key: &str) -> Option<&str> {
        self.properties.get(key).map(|property| &*property.source)
    }

    /// Whether anyone but Hadoop's own `*-default.xml` gave the key a value.
    pub fn is_chosen(&self, key: &str) -> bool {
        self.get(key).is_some() && !self.source(key).is_some_and(|it| it.ends_with("-default.xml"))
    }

    /// Keys and unexpanded values, oldest first.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &str)> {
        self.in_order().map(|(key, value, _)| (key, value))
    }

    /// Oldest first, so that a reader that maps old key names to new ones ends up with the same winner.
    pub fn to_xml(&self) -> String {
        let mut xml = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?><configuration>\n");
        for (key, value, Property { is_final, source, .. }) in self.in_order() {
            let (key, value, source) = (Escaped(key), Escaped(value), Escaped(source));
            let _ = writeln!(
                xml,
                "<property><name>{key}</name><value>{value}</value><final>{is_final}</final>\
                 <source>{source}</source></property>"
            );
        }
        xml + "</configuration>\n"
    }

    /// The properties whose whole key matches `pattern`, as `Configuration.write` encodes them.
    pub fn to_writable(&self, pattern: &str) -> Result<Vec<u8>> {
        let pattern = regex_lite::Regex::new(&format!("^(?:{pattern})$"))
            .map_err(|cause| Error::Invalid(cause.to_string()))?;
        let chosen: Vec<_> = self.entries().filter(|(key, _)| pattern.is_match(key)).collect();
        let text = |text: &str| [variable_length(text.len()), text.into()].concat();
        // Each ends in the number of its sources.
        let properties =
            chosen.iter().flat_map(|(key, value)| [text(key), text(value), vec![0; 4]].concat());
        Ok(variable_length(chosen.len()).into_iter().chain(properties).collect())
    }

    pub fn uses_kerberos(&self) -> bool {
        self.get("hadoop.security.authentication")
            .is_some_and(|it| it.eq_ignore_ascii_case("kerberos"))
    }

    /// What the RPC and HDFS libraries read, expanded, since they know nothing of variables.
    pub(crate) fn client_settings(&self) -> HashMap<String, String> {
        const PREFIXES: [&str; 5] =
            ["dfs.", "fs.viewfs.", "hadoop.rpc.", "hadoop.security.", "ipc.client."];
        let wanted =
            self.properties.keys().filter(|key| PREFIXES.iter().any(|it| key.starts_with(it)));
        let mut settings: HashMap<_, _> =
            wanted.filter_map(|key| Some((key.clone(), self.get(key)?))).collect();
        let method = if self.uses_kerberos() { "kerberos" } else { "simple" };
        settings.insert("hadoop.security.authentication".into(), method.into());
        // Hadoop 3.3's default is no limit, so a server that hangs would never be left for the next.
        if !self.is_chosen(RPC_TIMEOUT) {
            settings.remove(RPC_TIMEOUT);
        }
        // Callers give the exact mode.
        settings.insert("fs.permissions.umask-mode".into(), "000".into());
        settings
    }

    fn in_order(&self) -> impl Iterator<Item = (&str, &str, &Property)> {
        let mut all: Vec<_> = self.properties.iter().collect();
        all.sort_by_key(|(_, property)| property.order);
        all.into_iter().filter_map(|(key, it)| Some((key.as_str(), it.value.as_deref()?, it)))
    }

    fn raw(&self, key: &str) -> Option<&str> {
        self.properties.get(key)?.value.as_deref()
    }

    /// Innermost first. As in Hadoop, an unknown variable ends the expansion.
    fn expand(&self, raw: &str) -> String {
        let mut text = raw.to_owned();
        for _ in 0..MAX_SUBSTITUTIONS {
            let Some(name) = innermost_variable(&text) else { break };
            let Some(value) = self.variable(&text[name.clone()]) else { break };
            text.replace_range(name.start - 2..name.end + 1, &value);
        }
        text
    }

    fn variable(&self, name: &str) -> Option<String> {
        let value = match name.split_once('-').filter(|_| name.starts_with("env.")) {
            Some((name, fallback)) => {
                let set = self.variables.get(name.trim_end_matches(':'));
                set.filter(|it| !(name.ends_with(':') && it.is_empty()))
                    .map_or(fallback, String::as_str)
            }
            None => self.variables.get(name).map(String::as_str).or_else(|| self.raw(name))?,
        };
        Some(value.to_owned())
    }

    /// The file of this name in the first folder that has one.
    pub fn find(&self, name: &str) -> Option<PathBuf> {
        self.folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file())
    }

    fn load_file(&mut self, path: &Path, depth: usize) -> Result<()> {
        if self.files.len() >= MAX_FILES {
            return Err(invalid(path, format!("more than {MAX_FILES} files are included")));
        }
        self.files.push(path.to_owned());
        self.parse(path, &read_xml(path)?, depth)
    }

    fn parse(&mut self, path: &Path, xml: &str, depth: usize) -> Result<()> {
        entities::check(xml, |uri| read_xml(&beside(path, uri)).ok())
            .map_err(|cause| invalid(path, cause))?;
        let entities = |_: Option<&str>, uri: &str| {
            let text = read_xml(&beside(path, uri)).map_err(|error| error.to_string())?;
            // The parser wants the text for as long as the document, and a site has few entities.
            Ok(Some(&*text.leak()))
        };
        let options = ParsingOptions {
            allow_dtd: true,
            entity_resolver: Some(&entities),
            ..Default::default()
        };
        let document =
            Document::parse_with_options(xml, options).map_err(|cause| invalid(path, cause))?;
        self.visit(document.root_element(), path, &path.to_string_lossy().into(), depth)
    }

    fn visit(&mut self, node: Node, path: &Path, source: &Arc<str>, depth: usize) -> Result<()> {
        if depth > MAX_NESTING {
            return Err(too_deep(path));
        }
        let children = match node.tag_name().name() {
            "property" => {
                self.add_property(node, source);
                return Ok(());
            }
            "include" => {
                let href = node.attribute("href").unwrap_or_default();
                let target = self.find(href).unwrap_or_else(|| beside(path, href));
                if target.is_file() {
                    return self.load_file(&target, depth + 1);
                }
                let missing =
                    || invalid(path, format!("it includes {href}, which is not a file here"));
                child(node, "fallback").ok_or_else(missing)?.children()
            }
            _ => node.children(),
        };
        children.filter(Node::is_element).try_for_each(|it| self.visit(it, path, source, depth + 1))
    }

    fn add_property(&mut self, node: Node, source: &Arc<str>) {
        let field = |name| match child(node, name) {
            Some(element) => {
                element.children().filter(Node::is_text).filter_map(|it| it.text()).collect()
            }
            None => node.attribute(name).unwrap_or_default().to_owned(),
        };
        let (key, value): (String, String) = (field("name"), field("value"));
        self.lay(key.trim(), &value, field("final").trim() == "true", source);
    }

    fn lay(&mut self, key: &str, value: &str, is_final: bool, source: &Arc<str>) {
        match self.properties.get_mut(key) {
            _ if key.is_empty() => {}
            Some(old) if old.is_final => {}
            // An empty value does not clear an earlier one.
            Some(old) if value.is_empty() => old.is_final = is_final,
            _ => {
                self.assign(key, Some(value).filter(|it| !it.is_empty()), is_final, source.clone())
            }
        }
    }

    fn assign(&mut self, key: &str, value: Option<&str>, is_final: bool, source: Arc<str>) {
        self.assignments += 1;
        let property =
            Property { value: value.map(Into::into), is_final, source, order: self.assignments };
        self.properties.insert(key.to_owned(), property);
    }
}

/// `WritableUtils.writeVInt`: a small number is itself, and a larger one follows a byte for its width.
fn variable_length(number: usize) -> Vec<u8> {
    let digits: Vec<u8> = number.to_be_bytes().into_iter().skip_while(|byte| *byte == 0).collect();
    if number < 128 {
        vec![number as u8]
    } else {
        [vec![144 - digits.len() as u8], digits].concat()
    }
}

fn child<'a, 'xml>(node: Node<'a, 'xml>, name: &str) -> Option<Node<'a, 'xml>> {
    node.children().find(|child| child.tag_name().name() == name)
}

fn beside(file: &Path, href: &str) -> PathBuf {
    file.with_file_name("").join(href.strip_prefix("file:").unwrap_or(href))
}

fn invalid(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("cannot read {}: {cause}", path.display()))
}

fn read_xml(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|it| it.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|cause| invalid(path, cause))? as u64 > MAX_FILE_BYTES {
        return Err(invalid(path, format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    let text = jvm::decode_xml(&bytes);
    if most_open_tags(&text) > MAX_OPEN_TAGS {
        return Err(too_deep(path));
    }
    Ok(text.trim_start().to_owned())
}

/// The parser calls itself for each level, and has no limit of its own.
fn most_open_tags(xml: &str) -> usize {
    let mut open = 0usize;
    let after_tag = |rest: &str| {
        let tag = rest.split('>').next().unwrap_or_default();
        if tag.starts_with('/') {
            open = open.saturating_sub(1);
        } else if !tag.starts_with(['!', '?']) && !tag.ends_with('/') {
            open += 1;
        }
        open
    };
    // Notes in comments often hold a `<placeholder>`.
    let markup = xml.split("-->").flat_map(|piece| piece.split("<!--").next());
    markup.flat_map(|piece| piece.split('<').skip(1)).map(after_tag).max().unwrap_or(0)
}

fn too_deep(path: &Path) -> Error {
    invalid(path, format!("includes or elements nest more than {MAX_NESTING} deep"))
}

/// Where the name of the first `${name}` without another inside it stands.
fn innermost_variable(text: &str) -> Option<std::ops::Range<usize>> {
    text.match_indices("${").find_map(|(at, _)| {
        let start = at + 2;
        let end = start + text[start..].find(['}', '$', ' '])?;
        (end > start && text[end..].starts_with('}')).then_some(start..end)
    })
}

struct Escaped<'a>(&'a str);

impl std::fmt::Display for Escaped<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let mut rest = self.0;
        while let Some(at) = rest.find(['&', '<', '>', '\r']) {
            write!(out, "{}&#{};", &rest[..at], rest.as_bytes()[at])?;
            rest = &rest[at + 1..];
        }
        out.write_str(rest)
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub(crate) fn site(settings: &[(&str, &str)]) -> Site {
        let variables = [("user.name", "alice"), ("env.HOST", "h1"), ("env.EMPTY", "")];
        let mut site = Site::new(vec![], variables.map(|(k, v)| (k.into(), v.into())).into());
        settings.iter().for_each(|(key, value)| site.set(key, value, "test"));
        site
    }

    fn load(files: &[(&str, &[u8])]) -> Result<Site> {
        let folder = tempfile::tempdir().unwrap();
        files
            .iter()
            .for_each(|(name, bytes)| std::fs::write(folder.path().join(name), bytes).unwrap());
        let mut site = Site::new(vec![folder.path().into()], HashMap::new());
        ["core-site.xml", "yarn-site.xml"].into_iter().try_for_each(|name| site.load(name))?;
        Ok(site)
    }

    #[test]
    fn variables_come_from_java_the_environment_and_other_keys() {
        for (raw, expanded) in [
            ("/u/${user.name}", "/u/alice"),
            ("${env.HOST}:${port.${env.HOST}}", "h1:80"),
            ("${env.EMPTY:-a}${env.EMPTY-b}${env.NONE-c}", "ac"),
            ("${none}/${user.name}", "${none}/${user.name}"),
            ("${key}", "${key}"),
        ] {
            assert_eq!(site(&[("key", raw), ("port.h1", "80")]).get("key").unwrap(), expanded);
        }
    }

    #[test]
    fn final_and_empty_values_stop_a_later_file_but_not_code() {
        let core = b"<configuration><property name='a' value='1' final='true'/>\
            <property><name> b </name><value>1<!-- x -->1</value></property></configuration>";
        let yarn = b"<configuration><property name='a' value='2'/><property name='b' value=''/></configuration>";
        let mut site = load(&[("core-site.xml", core), ("yarn-site.xml", yarn)]).unwrap();
        assert_eq!(site.entries().collect::<Vec<_>>(), [("a", "1"), ("b", "11")]);
        site.set("a", "3", "spark.hadoop.a");
        assert_eq!(site.get("a").unwrap(), "3");
    }

    #[test]
    fn includes_fallbacks_and_entities_are_followed() {
        let core = b"<!DOCTYPE configuration [<!ENTITY more SYSTEM 'c.xml'>]>\
            <configuration xmlns:xi='http://www.w3.org/2001/XInclude'><xi:include href='a.xml'/>\
            <xi:include href='none.xml'><xi:fallback><property name='b' value='2'/></xi:fallback></xi:include>\
            &more;</configuration>";
        let a = b"<configuration><property name='a' value='1'/></configuration>";
        let site = load(&[
            ("core-site.xml", core),
            ("a.xml", a),
            ("c.xml", b"<property name='c' value='3'/>"),
        ]);
        assert_eq!(
            site.unwrap().entries().collect::<Vec<_>>(),
            [("a", "1"), ("b", "2"), ("c", "3")]
        );
    }

    #[test]
    fn only_the_site_can_lift_the_time_limit_of_a_call() {
        for (source, limit) in [("core-default.xml", None), ("core-site.xml", Some("0"))] {
            let mut site = Site::default();
            site.set(RPC_TIMEOUT, "0", source);
            assert_eq!(site.client_settings().get(RPC_TIMEOUT).map(String::as_str), limit);
        }
    }

    #[test]
    fn bad_files_are_named() {
        for (xml, cause) in [
            ("<configuration><include href='core-site.xml'/></configuration>", "nest more than"),
            ("<configuration><include href='gone.xml'/></configuration>", "includes gone.xml"),
            ("<configuration>\n<property></configuration>", "at 2:"),
            (&"<a>".repeat(1_000_000), "nest more than"),
            ("<!DOCTYPE a [<!ENTITY b SYSTEM '/dev/zero'>]><a>&b;</a>", "larger than 16 MiB"),
        ] {
            let error = load(&[("core-site.xml", xml.as_bytes())]).err().unwrap().to_string();
            assert!(error.contains("core-site.xml") && error.contains(cause), "{error}");
        }
    }

    #[test]
    fn entities_are_bounded_by_what_they_expand_to() {
        let long = "x".repeat(1 << 20);
        let read = |declared: &str, uses: usize| {
            let property =
                format!("<property name='a'><value>{}</value></property>", "&e;".repeat(uses));
            let xml = format!("<!DOCTYPE c [{declared}]><c>{property}</c>");
            load(&[("core-site.xml", xml.as_bytes()), ("long", long.as_bytes())])
        };
        let fault = |declared: &str, uses| read(declared, uses).err().unwrap().to_string();
        for declared in [
            &format!("<!ENTITY e '{long}'>"),
            &format!("<!-- <!ENTITY e 'old'> --><!ENTITY\nf\t\"{long}\"><!ENTITY e '&f;'>"),
            "<!ENTITY e SYSTEM 'long'>",
            "<!ENTITY e PUBLIC 'id' 'long'>",
        ] {
            assert_eq!(read(declared, 2).unwrap().get("a").unwrap().len(), 2 << 20);
            assert!(
                fault(declared, 40).ends_with("site.xml: its entities expand to more than 32 MiB")
            );
        }
        assert!(read("<!ENTITY e 'host'>", 10_000).is_ok());
        assert!(fault(&"<!ENTITY e ''>".repeat(257), 1).contains("more than 256 entities"));
        assert!(fault("<!ENTITY e '&e;'>", 1).contains("loop"));
    }

    #[test]
    fn files_are_read_however_they_were_saved() {
        let xml = "\r\n<?xml version='1.0'?>\r\n<configuration><property name='a' value=' é '/></configuration>";
        let marked = format!("\u{feff}{xml}");
        let utf16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [utf16, marked.into_bytes(), xml.chars().map(|it| it as u8).collect()] {
            assert_eq!(load(&[("core-site.xml", &bytes)]).unwrap().get("a").unwrap(), "é");
        }
    }

    #[test]
    fn what_is_written_reads_back() {
        let alphabet: Vec<char> = "a<>&\"'\r\n\t ]é测${}".chars().collect();
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..200 {
            let value: String = (0..12).flat_map(|_| random.choice(&alphabet)).collect();
            let mut copy = Site::default();
            copy.load_text("copy", &site(&[("key", &value)]).to_xml()).unwrap();
            assert_eq!(copy.raw("key").unwrap(), value);
        }
    }
}
