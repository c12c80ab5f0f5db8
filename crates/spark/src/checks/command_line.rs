//! Command lines that stock accepts in silence, but reads otherwise than they were meant.

use super::{Finding, Subject};
use crate::app::is_job_file;
use crate::args::{FLAGS, Flag};
use crate::{DeployMode, Master, Origin, Problem, Redactor, Setting};

const RELATIVE_PATHS: &str = "correct the path; a relative one starts from the working directory";

/// Spark's options after the application go to the application.
pub(super) fn misplaced_options(Subject { job, arguments, .. }: &Subject) -> Vec<Finding> {
    let mut corrected = (*arguments).clone();
    let mut words = std::mem::take(&mut corrected.application_arguments).into_iter().peekable();
    let mut names = Vec::new();
    while let Some(word) = words.next() {
        let (name, attached) = word.split_once('=').map_or((&*word, None), |(a, b)| (a, Some(b)));
        let value = attached.or(words.peek().map(String::as_str));
        match Flag::find(name).zip(value).filter(|(flag, value)| is_sparks(*flag, value)) {
            // An option that was also given in its place is being passed on.
            Some((flag, value)) if !arguments.all(flag).any(|given| given == value) => {
                names.push(flag.name());
                corrected.options.push((flag, value.to_owned()));
                words.next_if(|_| attached.is_none());
            }
            _ => corrected.application_arguments.push(word),
        }
    }
    if names.is_empty() || job.application.file().is_none() {
        return Vec::new();
    }
    names.dedup();
    let command = Redactor::new(&job.conf).command(&corrected.to_words());
    let message =
        format!("{} after the job's file goes to the job, not to Spark", names.join(", "));
    let problem = Problem::new(message).hint(format!("put options first: ferro submit {command}"));
    vec![Finding::warning("misplaced-options", problem)]
}

/// Programs have a `--name`, `--files` or `--conf` of their own, so those need more than the name.
fn is_sparks(flag: Flag, value: &str) -> bool {
    use Flag::*;
    match flag {
        Conf => value.starts_with("spark.") && value.contains('='),
        Master => ["local", "yarn", "spark://", "k8s://"].iter().any(|at| value.starts_with(at)),
        Class => value.contains('.'),
        Packages => value.contains(':'),
        DeployMode | Jars | PyFiles | ExcludePackages | DriverMemory | DriverCores
        | DriverJavaOptions | DriverClassPath | DriverLibraryPath | ExecutorMemory
        | ExecutorCores | NumExecutors | TotalExecutorCores => true,
        _ => false,
    }
}

/// A space after a comma ends the list, and its next entry becomes the application.
pub(super) fn split_list(Subject { arguments, .. }: &Subject) -> Vec<Finding> {
    let (Some((flag, list)), Some(taken)) = (arguments.options.last(), &arguments.resource) else {
        return Vec::new();
    };
    let another = arguments.application_arguments.iter().any(|word| is_job_file(word));
    if !(flag.takes_list() && list.ends_with(',') && (another || !is_job_file(taken))) {
        return Vec::new();
    }
    let (name, list, taken) = (flag.name(), Redactor::urls(list), Redactor::urls(taken));
    let problem =
        Problem::new(format!("{name} ends in a comma, so {taken} became the application"))
            .hint(format!("leave out the space after the comma: {name} {list}{taken}"));
    vec![Finding::warning("split-list", problem)]
}

/// People repeat a list to add to it, but only the last one counts.
pub(super) fn repeated_values(Subject { job, arguments, .. }: &Subject) -> Vec<Finding> {
    const LIST_ENDINGS: [&str; 12] = [
        "JavaOptions",
        "ClassPath",
        "LibraryPath",
        ".jars",
        ".files",
        ".pyFiles",
        ".archives",
        ".packages",
        ".repositories",
        ".extensions",
        "Listeners",
        ".plugins",
    ];
    let flags = FLAGS.iter().filter(|spec| spec.flag.takes_list());
    let from_flags: Vec<_> = flags.flat_map(|spec| arguments.setting(spec.flag)).collect();
    let from_conf = job.conf.iter().filter(|setting| {
        LIST_ENDINGS.iter().any(|end| setting.key.ends_with(end))
            && !from_flags.iter().any(|flag| flag.key == setting.key)
    });
    let redactor = Redactor::new(&job.conf);
    from_flags.iter().chain(from_conf).flat_map(|setting| repeated(setting, &redactor)).collect()
}

fn repeated(setting: &Setting, redactor: &Redactor) -> Option<Finding> {
    // Overriding another source is what precedence is for.
    let same_source = |origin: &Origin| match (origin, &setting.origin) {
        (Origin::File { path, .. }, Origin::File { path: winner, .. }) => path == winner,
        (origin, winner) => matches!((origin, winner), (Origin::Flag(_), Origin::Flag(_))),
    };
    let line = |verdict, value: &str, origin| {
        format!("{verdict}: {}  (from {origin})", redactor.value(&setting.key, value))
    };
    let lost = setting.overrode.iter();
    let lost = lost.filter(|(value, origin)| same_source(origin) && !setting.value.contains(value));
    let lost: Vec<_> = lost.map(|(value, origin)| line("lost", value, origin)).collect();
    let separator = match &setting.key {
        key if key.ends_with("Options") => "spaces",
        key if key.ends_with("Path") => "colons",
        _ => "commas",
    };
    let problem =
        Problem::new(format!("{} is given more than once; the last one wins", setting.key))
            .all_evidence(&lost)
            .evidence(line("kept", &setting.value, &setting.origin))
            .hint(format!("to keep them all, give them as one value, separated by {separator}"));
    (!lost.is_empty()).then(|| Finding::warning("repeated-value", problem))
}

/// `--properties-file` switches `spark-defaults.conf` off.
pub(super) fn skipped_defaults(Subject { job, sources, .. }: &Subject) -> Vec<Finding> {
    const SHOWN: usize = 8;
    let Some(defaults) = &sources.skipped_defaults else { return Vec::new() };
    let lost = defaults.properties.iter();
    let lost: Vec<_> =
        lost.filter(|at| at.key.starts_with("spark.") && job.conf.get(&at.key).is_none()).collect();
    if lost.is_empty() {
        return Vec::new();
    }
    let hint = if job.release.missing_flags.contains(&Flag::LoadSparkDefaults) {
        "copy them into your file; Spark 4 has --load-spark-defaults for this"
    } else {
        "add --load-spark-defaults to read both files"
    };
    let problem =
        Problem::new(format!("--properties-file skips the defaults in {}", defaults.path))
            .some_evidence(SHOWN, lost.iter().map(|at| format!("line {}: {}", at.line, at.key)))
            .hint(hint);
    vec![Finding::warning("skipped-defaults", problem)]
}

/// Spark misses these only once a context starts, and goes on without a jar.
pub(super) fn missing_files(Subject { job, disk, .. }: &Subject) -> Vec<Finding> {
    let lists = job.lists().into_iter().filter(|_| job.deploy_mode == DeployMode::Client);
    let findings = lists.flat_map(|(flag, resources)| {
        let local = resources.iter().filter(|at| at.scheme() == "file" && !at.is_glob());
        let missing: Vec<_> = local.map(|at| at.path()).filter(|at| !disk.exists(at)).collect();
        let hint = missing.iter().find_map(|path| super::slips::in_path(path));
        let problem =
            Problem::new(format!("a file in {} ({}) does not exist", flag.name(), flag.key()))
                .all_evidence(&missing)
                .hint(hint.unwrap_or(RELATIVE_PATHS));
        (!missing.is_empty()).then(|| Finding::warning("missing-file", problem))
    });
    findings.collect()
}

/// People copy these from command lines for YARN. A job that starts no context would still run.
pub(super) fn aliased_files(Subject { job, .. }: &Subject) -> Vec<Finding> {
    let files = job.files.iter().chain(&job.py_files).filter(|_| job.ignores_aliases());
    let aliased = Vec::from_iter(files.filter(|at| at.scheme() == "file" && at.alias.is_some()));
    let problem = Problem::new("Spark cannot start with a #alias on a local file")
        .all_evidence(&aliased)
        .hint("remove the alias, and rename the file if need be; YARN and --archives take one");
    Vec::from_iter((!aliased.is_empty()).then(|| Finding::warning("file-alias", problem)))
}

/// The shell turns `--jars lib/*.jar` into several words, and the second becomes the application.
pub(super) fn expanded_list(Subject { arguments, .. }: &Subject) -> Vec<Finding> {
    let (Some((flag, first)), Some(taken)) = (arguments.options.last(), &arguments.resource) else {
        return Vec::new();
    };
    let pattern = |word: &str| {
        let path = std::path::Path::new(word);
        Some(path.with_file_name("*").with_extension(path.extension()?).display().to_string())
    };
    let mut rest = arguments.application_arguments.iter();
    // A sibling of the list's one entry, and then the job's real file.
    let is_split = flag.takes_list()
        && !first.contains(',')
        && rest.find(|word| pattern(word) != pattern(first)).is_some_and(|word| is_job_file(word));
    let Some(glob) =
        pattern(first).filter(|glob| is_split && pattern(taken).as_ref() == Some(glob))
    else {
        return Vec::new();
    };
    let name = flag.name();
    let problem =
        Problem::new(format!("{name} took only {first}, so {taken} became the job's file"))
            .hint(format!("separate the files with commas, or quote a pattern: {name} '{glob}'"));
    vec![Finding::warning("split-list", problem)]
}

pub(super) fn ignored_options(subject @ Subject { job, .. }: &Subject) -> Vec<Finding> {
    let finding = |setting: &Setting| {
        let flag = FLAGS.iter().find(|spec| spec.key == Some(setting.key.as_str()))?.flag;
        let on = format!("on a {} master", job.master.name());
        let (place, hint) = match (flag, &job.master) {
            (_, Master::Connect) => ("with --remote".into(), "set it on the Spark Connect server"),
            (Flag::DriverCores, _) => {
                ("in client mode".into(), "the driver may use every core here")
            }
            (Flag::Supervise, _) => (on, "it needs a standalone master and --deploy-mode cluster"),
            (Flag::Queue, _) => (on, "only YARN has these queues"),
            (_, Master::Local) => (
                on,
                "name a cluster with --master, or size the job with --driver-memory and local[N]",
            ),
            (Flag::TotalExecutorCores, _) => (on, "use --num-executors with --executor-cores"),
            _ => (on, "use --total-executor-cores to size the job"),
        };
        let place = match flag {
            Flag::Supervise if job.deploy_mode == DeployMode::Client => "in client mode".into(),
            _ => place,
        };
        let value = flag.spec().value.map(|_| subject.show(setting));
        let problem = Problem::new(format!("{} has no effect {place}", flag.name()));
        Some(Finding::warning("ignored-option", problem.all_evidence(value).hint(hint)))
    };
    job.ignored.iter().filter_map(finding).collect()
}
