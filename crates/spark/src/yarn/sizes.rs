//! The containers that a job asks for, and whether a cluster can grant them.

use std::collections::BTreeMap;

use crate::checks::Finding;
use crate::{Conf, Origin, Problem, Release, Result, Setting, units};

const DEFAULT_HEAP_MIB: u64 = 1024;
/// Spark refuses to start on a smaller heap.
const MIN_HEAP_MIB: u64 = 450;

pub struct Sizes {
    pub driver: Container,
    pub executor: Container,
    /// How many executors are asked for at the start.
    pub executors: u64,
}

pub struct Container {
    pub role: &'static str,
    pub cores: u32,
    /// Other resources, by YARN's name for them: the amount and its unit.
    pub others: BTreeMap<String, (i64, String)>,
    heap: Part,
    overhead: Overhead,
    outside_heap: Vec<Part>,
}

#[derive(Clone)]
struct Part {
    key: String,
    mib: u64,
    origin: String,
}

enum Overhead {
    Set(Part),
    Share { factor: f64, minimum_mib: u64 },
}

/// What the cluster grants to one container.
pub struct Limits {
    pub max_mib: u64,
    pub max_cores: u32,
}

impl Sizes {
    pub fn new(conf: &Conf, release: &Release) -> Result<Self> {
        let mut executor = Container::new("executor", conf, release)?;
        let extras = [
            (
                "spark.memory.offHeap.size",
                conf.boolean("spark.memory.offHeap.enabled", false)?,
                units::Unit::BYTE,
            ),
            (
                "spark.executor.pyspark.memory",
                conf.boolean("spark.yarn.isPython", false)?,
                units::Unit::MIB,
            ),
        ];
        for (key, counts, unit) in extras {
            if let Some(setting) = conf.setting(key).filter(|_| counts) {
                executor.outside_heap.push(Part::new(setting, setting.bytes(unit)? >> 20));
            }
        }
        let count = |key| conf.number::<u64>(key);
        let executors = match conf.boolean("spark.dynamicAllocation.enabled", false)? {
            true => count("spark.dynamicAllocation.minExecutors")?
                .max(count("spark.dynamicAllocation.initialExecutors")?)
                .max(count("spark.executor.instances")?)
                .unwrap_or(0),
            false => count("spark.executor.instances")?.unwrap_or(2),
        };
        Ok(Self { driver: Container::new("driver", conf, release)?, executor, executors })
    }

    pub fn check(&self, limits: &Limits) -> Vec<Finding> {
        let mut findings = Vec::new();
        for container in [&self.driver, &self.executor] {
            findings.extend(
                container
                    .too_much_memory(limits.max_mib)
                    .map(|it| Finding::error("yarn-memory", it)),
            );
        }
        findings.extend(
            self.driver.too_many_cores(limits.max_cores).map(|it| Finding::error("yarn-cores", it)),
        );
        // The application's code may yet lower this one.
        findings.extend(
            self.executor
                .too_many_cores(limits.max_cores)
                .map(|it| Finding::warning("yarn-cores", it)),
        );
        findings
    }
}

impl Container {
    fn new(role: &'static str, conf: &Conf, release: &Release) -> Result<Self> {
        let key = |name| format!("spark.{role}.{name}");
        let part =
            |name| conf.setting(&key(name)).map(|it| Ok(Part::new(it, it.mib()?))).transpose();
        let default_heap = Part {
            key: key("memory"),
            mib: DEFAULT_HEAP_MIB,
            origin: format!("from {}", Origin::Default),
        };
        let factor = conf.number(&key("memoryOverheadFactor"))?.unwrap_or(0.1);
        if let Some(setting) =
            conf.setting(&key("memoryOverheadFactor")).filter(|_| !(factor > 0.0 && factor < 1e3))
        {
            return Err(setting.must_be("a fraction above zero").hint("try 0.1"));
        }
        let minimum_mib = conf
            .mib(&key("minMemoryOverhead"))?
            .filter(|_| release.has_min_memory_overhead)
            .unwrap_or(384);
        Ok(Self {
            role,
            cores: conf.number(&key("cores"))?.unwrap_or(1),
            others: other_resources(role, conf)?,
            heap: part("memory")?.unwrap_or(default_heap),
            overhead: part("memoryOverhead")?
                .map_or(Overhead::Share { factor, minimum_mib }, Overhead::Set),
            outside_heap: Vec::new(),
        })
    }

    pub fn heap_mib(&self) -> u64 {
        self.heap.mib
    }

    pub fn total_mib(&self) -> u64 {
        self.total_with(self.heap.mib)
    }

    /// What YARN grants: the next multiple of its step, and at least its minimum.
    pub fn granted_mib(&self, minimum_mib: u64, step_mib: u64) -> u64 {
        self.total_mib().max(minimum_mib).next_multiple_of(step_mib.max(1))
    }

    /// Each term of the sum, with where it came from.
    pub fn terms(&self) -> Vec<String> {
        let parts = [self.heap.clone(), self.overhead_with(self.heap.mib)]
            .into_iter()
            .chain(self.outside_heap.clone());
        parts.map(|Part { key, mib, origin }| format!("{mib:>6} MiB  {key:<30} {origin}")).collect()
    }

    fn overhead_with(&self, heap_mib: u64) -> Part {
        match self.overhead {
            Overhead::Set(ref part) => part.clone(),
            Overhead::Share { factor, minimum_mib } => Part {
                key: format!("spark.{}.memoryOverhead", self.role),
                // Stock truncates here instead of rounding.
                mib: ((factor * heap_mib as f64) as u64).max(minimum_mib),
                origin: format!("{factor} of the heap, and at least {minimum_mib} MiB"),
            },
        }
    }

    fn total_with(&self, heap_mib: u64) -> u64 {
        heap_mib
            + self.overhead_with(heap_mib).mib
            + self.outside_heap.iter().map(|part| part.mib).sum::<u64>()
    }

    fn largest_heap(&self, max_mib: u64) -> u64 {
        let grow = |heap: u64, bit: u32| {
            if self.total_with(heap | 1 << bit) <= max_mib { heap | 1 << bit } else { heap }
        };
        (0..40).rev().fold(0, grow)
    }

    fn too_much_memory(&self, max_mib: u64) -> Option<Problem> {
        let (role, total) = (self.role, Some(self.total_mib()).filter(|total| *total > max_mib)?);
        let smaller = match self.largest_heap(max_mib) {
            heap @ MIN_HEAP_MIB.. => format!("use --{role}-memory {}", units::spell(heap << 20)),
            _ => "lower the terms beside the heap".to_owned(),
        };
        let message = format!(
            "the {role} needs {total} MiB, but this YARN cluster allows {max_mib} MiB per container"
        );
        let hint = format!(
            "{smaller}, or raise yarn.scheduler.maximum-allocation-mb and yarn.nodemanager.resource.memory-mb"
        );
        Some(Problem::new(message).all_evidence(self.terms()).hint(hint))
    }

    fn too_many_cores(&self, max: u32) -> Option<Problem> {
        let (role, cores) = (self.role, Some(self.cores).filter(|cores| *cores > max)?);
        let problem = Problem::new(format!(
            "the {role} needs {cores} cores, but this YARN cluster allows {max} per container"
        ));
        Some(problem.hint(format!(
            "use --{role}-cores {max}, or raise yarn.scheduler.maximum-allocation-vcores"
        )))
    }
}

impl Part {
    fn new(setting: &Setting, mib: u64) -> Self {
        Self { key: setting.key.clone(), mib, origin: format!("from {}", setting.origin) }
    }
}

/// `ResourceRequestHelper`: Spark's GPUs and FPGAs under YARN's names, and YARN's own resource types.
fn other_resources(role: &str, conf: &Conf) -> Result<BTreeMap<String, (i64, String)>> {
    let devices = [("gpu", "Gpu"), ("fpga", "Fpga")].map(|(name, title)| {
        let in_yarn = conf.get(&format!("spark.yarn.resource{title}DeviceName")).map(String::from);
        (
            in_yarn.unwrap_or_else(|| format!("yarn.io/{name}")),
            format!("spark.{role}.resource.{name}.amount"),
        )
    });
    let mut others = BTreeMap::new();
    for (rest, setting) in conf.with_prefix(&format!("spark.yarn.{role}.resource.")) {
        let refuse = |hint| {
            Problem::new(format!("{} cannot be used", setting.key)).evidence(setting).hint(hint)
        };
        let name = rest
            .strip_suffix(".amount")
            .ok_or_else(|| refuse("end the key with .amount".to_owned()))?;
        let instead = match name {
            "memory" | "memory-mb" | "mb" => Some(format!("spark.{role}.memory")),
            "cores" | "vcores" | "cpu-vcores" => Some(format!("spark.{role}.cores")),
            _ => devices
                .iter()
                .find(|(device, key)| device == name && conf.get(key).is_some())
                .map(|it| it.1.clone()),
        };
        if let Some(key) = instead {
            return Err(refuse(format!("use {key} alone")));
        }
        others.insert(name.to_owned(), amount(setting)?);
    }
    for (name, key) in devices {
        others.extend(
            conf.number(&key)?
                .filter(|count| *count > 0)
                .map(|count| (name, (count, String::new()))),
        );
    }
    Ok(others)
}

fn amount(setting: &Setting) -> Result<(i64, String)> {
    let text = setting.value.trim();
    let (digits, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let unit = if matches!(unit, "g" | "t" | "p") { unit.to_uppercase() } else { unit.to_owned() };
    let known = ["", "n", "u", "m", "k", "M", "G", "T", "P", "Ki", "Mi", "Gi", "Ti", "Pi"]
        .contains(&unit.as_str());
    let value = digits.parse().ok().filter(|_| known);
    Ok((
        value.ok_or_else(|| {
            setting
                .must_be("a whole number, with or without one of YARN's units")
                .hint("try 2 or 4Gi")
        })?,
        unit,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yarn::tests::plan;

    fn refusal(line: &str, max_mib: u64) -> Vec<String> {
        let findings = plan(line).unwrap().sizes.check(&Limits { max_mib, max_cores: 4 });
        findings
            .iter()
            .filter(|finding| finding.stops)
            .map(|finding| finding.problem.to_string())
            .collect()
    }

    #[test]
    fn overhead_that_passes_the_maximum_is_itemised_with_the_largest_heap_that_fits() {
        let [text] = &refusal("--executor-memory 1408m a.jar", 1536)[..] else { panic!() };
        for part in [
            "needs 1792 MiB",
            "1408 MiB",
            "from --executor-memory",
            "384 MiB",
            "use --executor-memory 1152m",
        ] {
            assert!(text.contains(part), "{text}");
        }
    }

    #[test]
    fn the_suggested_heap_fits_and_one_more_mib_does_not() {
        let extras =
            "--conf spark.memory.offHeap.enabled=true --conf spark.memory.offHeap.size=1g a.jar";
        for max in (2000..200_000).step_by(9973) {
            let heap = plan(extras).unwrap().sizes.executor.largest_heap(max);
            assert!(refusal(&format!("--executor-memory {heap}m {extras}"), max).is_empty());
            assert_eq!(refusal(&format!("--executor-memory {}m {extras}", heap + 1), max).len(), 1);
        }
    }
}
