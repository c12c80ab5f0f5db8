//! The arguments from which the image's entrypoint starts the driver (`DriverCommandFeatureStep`).

use serde_json::json;

use super::conf::{FILE, FOLDER};
use crate::args::INTERNAL;
use crate::kubernetes::driver::{Driver, push};
use crate::{Language, Problem, Result};

pub fn apply(driver: &mut Driver) -> Result<()> {
    let job = driver.job;
    let application = &job.application;
    let (kind, class) = match application.language {
        Language::Jvm => ("java", application.main_class.as_deref()),
        Language::Python => ("python", Some("org.apache.spark.deploy.PythonRunner")),
        Language::R => ("r", Some("org.apache.spark.deploy.RRunner")),
    };
    let class = class.ok_or_else(|| {
        Problem::new("the application's main class is not known").hint("name it with --class")
    })?;
    driver.set("spark.kubernetes.resource.type", kind);

    let (properties, resource) = (format!("{FOLDER}/{FILE}"), primary_resource(driver)?);
    let mut words = vec!["driver"];
    words.extend(job.proxy_user.iter().flat_map(|user| ["--proxy-user", user]));
    words.extend(["--properties-file", &properties, "--class", class, &resource]);
    words.extend(application.arguments.iter().map(String::as_str));
    for word in words {
        push(&mut driver.container["args"], json!(word));
    }
    if application.language == Language::Python {
        interpreters(driver);
    }
    Ok(())
}

fn primary_resource(driver: &mut Driver) -> Result<String> {
    let application = &driver.job.application;
    let Some(file) = application.file().filter(|file| file.scheme() == "file") else {
        return Ok(application.primary.to_string());
    };
    match application.language {
        // The jar travels in `spark.jars`.
        Language::Jvm => Ok(INTERNAL.to_owned()),
        Language::Python => driver.upload(file),
        Language::R => {
            let problem = Problem::new(format!(
                "an R file is not uploaded, so the driver must find {} itself",
                file.path()
            ));
            driver.warn(
                "local-r-file",
                problem.hint("name it in a shared store, or in the image as local:///PATH"),
            );
            Ok(file.to_string())
        }
    }
}

fn interpreters(driver: &mut Driver) {
    let (conf, env) = (driver.conf, &driver.inputs.env);
    let (set, inherited) = (conf.get("spark.pyspark.python"), env.get("PYSPARK_PYTHON"));
    let own = conf
        .get("spark.pyspark.driver.python")
        .or(set)
        .or(env.get("PYSPARK_DRIVER_PYTHON"))
        .or(inherited);
    for (variable, python) in
        [("PYSPARK_PYTHON", set.or(inherited)), ("PYSPARK_DRIVER_PYTHON", own)]
    {
        python.into_iter().for_each(|python| driver.export(variable, python));
    }
}
