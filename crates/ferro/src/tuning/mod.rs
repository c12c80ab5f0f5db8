//! The tuned launch: a start-up archive, later optimisation, and Python's bytecode kept.
//!
//! Nothing here may fail a job. What is missing or damaged is left out, and built for next time.

mod archive;
pub mod builder;
mod class_path;
pub mod python;
mod training;

use spark::launch::Jvm;
use spark::launch::tuning::{self, Mode, Tuning};
use spark::{Conf, Result};

pub use archive::Recipe;
use archive::{Lookup, Ready};
use class_path::ClassPath;

use crate::cache;
use crate::site::Site;
use crate::toolchain::java::Java;

/// A bound below this would evict each archive as soon as it was built.
const SMALLEST_CACHE: u64 = 512 << 20;

/// What became of the start-up archive.
pub enum Archive {
    Used,
    Missing {
        recipe: Box<Recipe>,
        /// Why no builder is to start by itself, if none is.
        held_back: Option<String>,
    },
    /// With the reason, which completes "because …".
    Unusable(String),
}

impl std::fmt::Display for Archive {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Used => f.write_str("in use"),
            Self::Missing { held_back: None, .. } => f.write_str("to be built after this job"),
            Self::Missing { held_back: Some(reason), .. } | Self::Unusable(reason) => {
                write!(f, "none, because {reason}")
            }
        }
    }
}

pub fn apply(jvm: &mut Jvm, site: &Site, java: &Java, conf: &Conf) -> Result<Archive> {
    let (mode, limit) = (Mode::of(conf, &jvm.env)?, cache::limit(conf)?);
    if mode == Mode::Off {
        return Ok(Archive::Unusable("tuning is off".to_owned()));
    }
    let Tuning { options, layout } = Tuning::new(jvm, java.major);
    jvm.options.splice(..0, options);
    let layout = match layout {
        Ok(layout) => layout,
        Err(reason) => return Ok(Archive::Unusable(reason)),
    };
    let class_path = ClassPath::split(&jvm.class_path, &site.spark);
    let recipe = Recipe::new(site, java, &class_path, layout, limit);
    let held_back = match recipe.look_up() {
        Lookup::Ready(ready) => return Ok(use_archive(jvm, &class_path, ready, java)),
        Lookup::Failed(reason) => Some(format!("the last build failed: {reason}")),
        Lookup::Missing if mode == Mode::NoBuild => Some("tuning is no-build".to_owned()),
        Lookup::Missing if limit < SMALLEST_CACHE => Some(format!("{} is small", cache::LIMIT_KEY)),
        Lookup::Missing => None,
    };
    Ok(Archive::Missing { recipe: recipe.into(), held_back })
}

fn use_archive(jvm: &mut Jvm, class_path: &ClassPath, ready: Ready, java: &Java) -> Archive {
    match class_path.arrange(&ready.contents) {
        Ok(arranged) => jvm.class_path = arranged,
        Err(reason) => return Archive::Unusable(reason),
    }
    jvm.options.splice(..0, tuning::archive_options(&ready.keep(), java.major));
    Archive::Used
}
