//! The memory of a pod: its heap and its overhead.

use crate::{Job, Language, Result};

pub const FACTOR: &str = "spark.kubernetes.memoryOverheadFactor";

/// The overhead factor of a role that sets none. Python and R work outside the heap.
pub fn default_factor(job: &Job) -> Result<f64> {
    let default = if job.application.language == Language::Jvm { 0.1 } else { 0.4 };
    Ok(factor(job, FACTOR)?.unwrap_or(default))
}

fn factor(job: &Job, key: &str) -> Result<Option<f64>> {
    match job.conf.number::<f64>(key)? {
        Some(factor) if !(0.0..=1e6).contains(&factor) => {
            Err(job.conf.invalid(key, "a factor is 0 or more"))
        }
        factor => Ok(factor),
    }
}

pub fn driver_mib(job: &Job) -> Result<u64> {
    with_overhead(job, "driver")
}

pub fn executor_mib(job: &Job) -> Result<u64> {
    let conf = &job.conf;
    let mut total = with_overhead(job, "executor")?;
    if conf.boolean("spark.memory.offHeap.enabled", false)? {
        let size = conf
            .setting("spark.memory.offHeap.size")
            .map(|size| size.bytes(crate::units::Unit::BYTE));
        total += size.transpose()?.unwrap_or(0) >> 20;
    }
    if job.application.language == Language::Python {
        total += conf.mib("spark.executor.pyspark.memory")?.unwrap_or(0);
    }
    Ok(total)
}

fn with_overhead(job: &Job, role: &str) -> Result<u64> {
    let mib = |name: &str| job.conf.mib(&format!("spark.{role}.{name}"));
    let heap = mib("memory")?.unwrap_or(1024);
    let minimum =
        mib("minMemoryOverhead")?.filter(|_| job.release.has_min_memory_overhead).unwrap_or(384);
    let factor =
        factor(job, &format!("spark.{role}.memoryOverheadFactor"))?.unwrap_or(default_factor(job)?);
    // Stock truncates here instead of rounding, and pod sizes must match.
    let share = u64::from((heap as f64 * factor) as u32);
    Ok(heap + mib("memoryOverhead")?.unwrap_or(share.max(minimum)))
}
