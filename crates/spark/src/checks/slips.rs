//! What shells, editors and copying from a page do to a command line or a file.

use super::{Finding, Subject};
use crate::args::{Arguments, Flag};
use crate::{Disk, Origin, Problem, Setting, launch};

const CHECK: &str = "stray-text";
const DASHES: [char; 7] = ['\u{2010}', '\u{2011}', '\u{2012}', '–', '—', '−', '－'];
const CURLY_QUOTES: [char; 5] = ['“', '”', '‘', '’', '„'];
const INVISIBLE: [char; 8] =
    ['\u{a0}', '\u{200b}', '\u{200e}', '\u{200f}', '\u{202f}', '\u{2060}', '\u{3000}', '\u{feff}'];
const UNREADABLE: char = char::REPLACEMENT_CHARACTER;

/// What is wrong, and what to do.
type Slip = (String, &'static str);

/// The word that was taken for the job's file, if it is plainly something else.
pub fn stray_word(arguments: &Arguments, disk: &dyn Disk) -> Option<Problem> {
    let word =
        arguments.resource.as_deref().filter(|word| !word.is_empty() && !disk.exists(word))?;
    // What follows may be a secret.
    let name = word.trim().split(['=', ' ', '\u{a0}']).next().unwrap_or_default();
    let (what, hint) = match word {
        _ if word.trim().is_empty() || word.starts_with(" -") => (
            "a word that starts with a space".into(),
            "remove the space after the backslash that ends a line".into(),
        ),
        "\\" | "^" | "`" => {
            (format!("a lone {word}"), "remove it: it only continues a line in a shell".into())
        }
        _ if word.starts_with(DASHES) => {
            let option = name.trim_start_matches(DASHES).trim_start_matches('-');
            (
                format!("{name}, which starts with a typographic dash,"),
                format!("type --{option} with two hyphens"),
            )
        }
        _ if word.starts_with(INVISIBLE) => {
            (format!("a word that starts with {}", describe(word.chars().next()?)), RETYPE.into())
        }
        _ if word.starts_with("spark.") && word.contains('=') => {
            (format!("the setting {name}"), "each setting needs a --conf of its own".into())
        }
        "spark-submit" | "submit" => (format!("the word {word}"), "remove it".into()),
        _ => return None,
    };
    Some(Problem::new(format!("{what} was taken for the job's file")).hint(hint))
}

pub(super) fn in_arguments(Subject { arguments, disk, .. }: &Subject) -> Vec<Finding> {
    let in_option = |(flag, value): &(Flag, String)| {
        let name = flag.name();
        if let Some(next) = Flag::find(value).filter(|_| value.starts_with("--")) {
            let problem = Problem::new(format!("{name} took {} for its value", next.name()));
            return Some(problem.hint("give it a value; a variable there may be empty or unset"));
        }
        // The other options become settings, and are looked at as such.
        let is_plain = !flag.is_conf() && (flag.spec().key.is_none() || flag.takes_list());
        let (what, hint) = pasted(value).filter(|_| is_plain)?;
        Some(Problem::new(format!("the value of {name} {what}")).hint(hint))
    };
    let cut_off = arguments.application_arguments.last().filter(|word| *word == " ").map(|_| {
        Problem::new("the job's last argument is a space, so the command may be cut short")
            .hint("remove the space after the backslash that ends a line")
    });
    let problems =
        arguments.options.iter().filter_map(in_option).chain(stray_word(arguments, *disk));
    problems.chain(cut_off).map(|problem| Finding::warning(CHECK, problem)).collect()
}

pub(super) fn in_settings(subject @ Subject { layered, .. }: &Subject) -> Vec<Finding> {
    let (wide, narrow): (Vec<_>, Vec<_>) = layered.iter().partition(|at| at.key.contains('\0'));
    // PowerShell's `>>` appends in UTF-16, whatever the file is in.
    let wide = wide.first().map(|Setting { origin, .. }| {
        Problem::new(format!("Spark cannot read {origin}, which is in UTF-16 without a mark"))
            .hint(RESAVE)
    });
    let keys = narrow.into_iter().filter_map(|Setting { key, origin, .. }| {
        let (what, hint) = in_key(key)?;
        // Past the odd character, the key may hold the value.
        let start = key.find("spark.").map_or("", |at| &key[at..]);
        let name = start.split(|c: char| !c.is_ascii_alphanumeric() && c != '.').next()?;
        let problem = Problem::new(
            format!("the key {name} {what}, so Spark does not know it").replace("  ", " "),
        );
        Some(problem.evidence(format!("from {origin}")).hint(hint))
    });
    let is_list = |at: &Setting| matches!(at.origin, Origin::Flag(name) if Flag::find(name).is_some_and(Flag::takes_list));
    let values = subject.written().filter(|at| !is_list(at) && in_key(&at.key).is_none());
    let values = values.filter_map(|setting| {
        let (what, hint) = in_value(setting)?;
        let problem = Problem::new(format!("the value of {} {what}", setting.key));
        Some(problem.evidence(subject.show(setting)).hint(hint))
    });
    wide.into_iter()
        .chain(keys)
        .chain(values)
        .map(|problem| Finding::warning(CHECK, problem))
        .collect()
}

/// `java-opts`, and the variables that `spark-env.sh` sets.
pub(super) fn in_scripts(Subject { env, java_opts, .. }: &Subject) -> Vec<Finding> {
    let variables = env
        .iter()
        .filter(|(_, value)| !value.is_ascii())
        .map(|(name, value)| (value, env.origin(name)));
    let variables =
        variables.filter(|(_, origin)| matches!(origin, Origin::Variable { script: Some(_), .. }));
    let lines = java_opts.iter().map(|line| (line.value.as_str(), line.origin.clone()));
    let finding = |(text, origin): (&str, Origin)| {
        let (what, hint) = pasted(text).or_else(|| in_options(text))?;
        Some(Finding::warning(CHECK, Problem::new(format!("{origin} {what}")).hint(hint)))
    };
    variables.chain(lines).filter_map(finding).collect()
}

pub(super) fn misnamed_files(Subject { spark, env, disk, .. }: &Subject) -> Vec<Finding> {
    let folder = launch::conf_dir(spark, env);
    let exists = |name: &str| disk.exists(&format!("{folder}/{name}"));
    let defaults = ["spark-default.conf", "spark-defaults.conf.txt", "spark_defaults.conf"];
    let names = [
        ("spark-defaults.conf", &defaults[..]),
        ("spark-env.sh", &["spark-env.sh.txt", "spark_env.sh"][..]),
    ];
    let finding = |(right, wrong): (&str, &[&str])| {
        let found = wrong.iter().find(|name| exists(name) && !exists(right))?;
        let problem = Problem::new(format!("Spark does not read {folder}/{found}"));
        Some(Finding::warning("misnamed-file", problem.hint(format!("rename it to {right}"))))
    };
    names.into_iter().filter_map(finding).collect()
}

/// Most keys and values are, and every slip takes some other character.
fn is_bare(text: &str) -> bool {
    text.bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_' | b'-' | b'/'))
}

pub(super) fn in_key(key: &str) -> Option<Slip> {
    if is_bare(key) {
        return None;
    }
    let is_odd = |c: &char| {
        [&DASHES[..], &CURLY_QUOTES, &INVISIBLE, &['＝', '：']].iter().any(|set| set.contains(c))
    };
    if let Some(odd) = key.chars().find(is_odd) {
        Some((format!("holds {}", describe(odd)), RETYPE))
    } else if key.contains(['\0', UNREADABLE]) {
        Some((NOT_UTF8.into(), RESAVE))
    } else if key.starts_with(['"', '\'']) {
        Some(("starts with a quote".into(), NO_SHELL))
    } else if key.trim().contains(' ') {
        Some(("holds a space".into(), "write KEY=VALUE, with an `=` and no space between them"))
    } else {
        (key.trim() != key).then(|| {
            ("has a space beside it".into(), "leave out the spaces around the key and its `=`")
        })
    }
}

const RETYPE: &str = "type it again; it was probably copied from a page or a document";
const NOT_UTF8: &str = "holds bytes that are not UTF-8";
const RESAVE: &str = "save the whole file as UTF-8";
const NO_SHELL: &str = "remove the quotes: only a shell strips them";

pub(super) fn in_value(Setting { key, value, origin, .. }: &Setting) -> Option<Slip> {
    if is_bare(value) {
        return None;
    }
    let slip = |what: &str, hint| Some((what.to_owned(), hint));
    let in_file = matches!(origin, Origin::File { .. });
    let is_options = key.ends_with("JavaOptions");
    let quoted = ['"', '\''].into_iter().find_map(|quote| {
        value.strip_prefix(quote)?.strip_suffix(quote).filter(|inner| !inner.contains(quote))
    });
    let is_setting = |word: &str| word.starts_with("spark.") && word.contains('=');
    let is_folder = key.to_lowercase().ends_with("dir") || key.ends_with("Directory");
    match value.as_bytes() {
        // Java options are split as by a shell, so there quotes may hold one option together.
        _ if quoted.is_some_and(|inner| !is_options || inner.contains(" -")) => {
            slip("includes its quotes", NO_SHELL)
        }
        _ if in_file
            && (value.contains(" # ")
                || value.contains("\t#")
                || value
                    .split(" #")
                    .nth(1)
                    .is_some_and(|rest| rest.starts_with(char::is_alphabetic))) =>
        {
            slip("includes what looks like a comment", "a comment needs a line of its own")
        }
        [b'C'..=b'Z', b':', next, ..] if in_file && !b"/\\ ".contains(next) => slip(
            "has lost its backslashes",
            r"a backslash starts an escape; write \\ or / in a path",
        ),
        _ if value.split([' ', ',', ';']).skip(1).any(is_setting) => {
            slip("holds another setting", "give each setting its own --conf, or its own line")
        }
        [b'~', b'/', ..] | [b'$', b'A'..=b'Z', ..] if is_folder && !key.contains("Env.") => {
            slip("is not expanded by Spark", "write the whole path, or ${env:NAME}")
        }
        _ if key.ends_with("ClassPath") && value.contains(".jar,") => {
            slip("has a comma between its entries", "separate a class path with colons")
        }
        _ => pasted(value).or_else(|| in_options(value).filter(|_| is_options)),
    }
}

/// Such characters may be meant inside a text, but hardly at its ends.
fn pasted(value: &str) -> Option<Slip> {
    if value.contains(UNREADABLE) {
        return Some((NOT_UTF8.into(), RESAVE));
    }
    let mut ends = value.chars().next().into_iter().chain(value.chars().next_back());
    let invisible = ends.find(|c| INVISIBLE.contains(c));
    let glued = value.split(INVISIBLE).skip(1).any(|rest| rest.starts_with("--"));
    let odd = invisible.or(value.chars().find(|c| glued && INVISIBLE.contains(c)));
    let odd = odd.or(value.chars().next().filter(|c| CURLY_QUOTES.contains(c)))?;
    Some((format!("holds {}", describe(odd)), RETYPE))
}

fn in_options(options: &str) -> Option<Slip> {
    let dash = options
        .split(' ')
        .find_map(|word| word.chars().next().filter(|c| DASHES.contains(c) && word.len() > 4));
    let odd = dash.or(options.chars().find(|c| INVISIBLE.contains(c)))?;
    Some((format!("holds {}", describe(odd)), RETYPE))
}

/// Why a path may not exist.
pub fn in_path(path: &str) -> Option<&'static str> {
    let has = |marks: &[&str]| marks.iter().any(|mark| path.contains(mark));
    Some(match path {
        _ if has(&["/~/"]) => "a shell expands ~ only at the start of a word; write $HOME",
        _ if has(&["$", "{{"]) => "a variable or a template in the path was not filled in",
        _ if has(&[".jar:", ".jar;", ".jar ", ".py ", ".zip ", "，"]) => {
            "separate the files with commas"
        }
        _ if has(&["\\"]) => "separate folders with /",
        _ if has(&["\"", "/'"]) => NO_SHELL,
        _ if path.contains(INVISIBLE) || path.contains(CURLY_QUOTES) => RETYPE,
        _ => return None,
    })
}

/// Why YAML that does not parse may look right. It quotes nothing, since a line may hold a secret.
pub fn in_yaml(text: &str) -> Option<String> {
    (1..).zip(text.lines()).find_map(|(number, line)| {
        let line = line.trim_start_matches(' ');
        let what = match line.split('#').next()?.chars().find(|c| INVISIBLE.contains(c)) {
            Some(odd) => format!("holds {}", describe(odd)),
            None if line.starts_with('\t') => "is indented with a tab, not with spaces".into(),
            None if line.starts_with("```") => "is Markdown's fence, not YAML".into(),
            None => return None,
        };
        Some(format!("line {number} {what}"))
    })
}

fn describe(odd: char) -> String {
    let name = match odd {
        _ if DASHES.contains(&odd) => "a typographic dash",
        _ if CURLY_QUOTES.contains(&odd) => "a curly quote",
        _ if INVISIBLE.contains(&odd) => "an invisible character",
        _ => "a full-width sign",
    };
    format!("{name} (U+{:04X})", u32::from(odd))
}
