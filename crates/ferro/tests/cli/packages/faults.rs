//! Bad input, bad servers, bad disks and bad timing.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use super::repository::{Repository, coordinate, jar, needs, tag};
use super::{Lab, jars, paths};
use crate::context::{FERRO, run};

#[test]
fn bad_poms_and_coordinates_are_named() {
    let lab = Lab::new();
    let parent = |id| tag("parent", coordinate(id));
    lab.central
        .add("t:egg:1", &parent("t:hen:1"))
        .add("t:hen:1", &parent("t:egg:1"))
        .add("t:bom:1", &tag("dependencyManagement", needs(&["t:bom:1 scope=import type=pom"])))
        .add("t:loop:1", &(tag("properties", tag("v", "${v}")) + &needs(&["t:b:${v}"])))
        .add("t:huge:1", &" ".repeat(9 << 20))
        .add("t:cut:1", "<dependencies>")
        .add("t:climb:1", &needs(&["t:../../../up:1"]))
        .add("t:side:1", &needs(&["t:b:1 classifier=/../../up"]))
        .add("t:b:1", "");
    let folder = Repository(lab.context.path("home/.m2/repository"));
    for level in 0..70 {
        folder.add(&format!("t:deep{level}:1"), &needs(&[format!("t:deep{}:1", level + 1)]));
    }
    for (package, cause) in [
        ("t:deep0:1", "nest deeper than 64 levels"),
        ("t:egg:1", "the parent t:egg:1 leads back to itself"),
        ("t:bom:1", "the import t:bom:1 leads back to itself"),
        ("t:loop:1", "the property v expands without end"),
        ("t:huge:1", "larger than the limit"),
        ("t:cut:1", "bad XML on line 1"),
        ("t:climb:1", "is not a valid artifact"),
        ("t:side:1", "is not a valid classifier"),
        ("t:..:1", "is not a valid artifact"),
        ("org.apache.spark:spark-avro:4.2.1", "ends in its Scala version"),
        ("t:b", "groupId:artifactId:version"),
    ] {
        lab.submit(&format!("--packages {package}")).exited(1).says(cause).says("from --packages");
    }
}

/// A job's archives are Spark's to unpack. ferro unpacks only the releases that it installs.
#[test]
fn no_entry_of_an_archive_lands_outside_it() {
    let lab = Lab::new();
    let mut header = tar::Header::new_gnu();
    let name = b"../../../escaped";
    header.as_old_mut().name[..name.len()].copy_from_slice(name);
    header.set_size(0);
    header.set_cksum();
    lab.context.write("central/a.tar", [&header.as_bytes()[..], &[0; 1024]].concat());
    let script = "gzip central/a.tar && sha512sum central/a.tar.gz > central/a.tar.gz.sha512";
    run(lab.context.command("sh").args(["-c", script])).succeeded();
    lab.context.run("spark install central/a.tar.gz").exited(1).says("leads out of the archive");
    lab.context.run("cache list").succeeded().lacks("spark-v1");
    let url = format!("http://me:hunter2@{}/a.tar.gz", lab.server.address);
    let copy = paths(&lab.submit(&format!("--archives {url}")), "--archives").remove(0);
    assert_eq!(fs::read(copy).unwrap(), fs::read(lab.context.path("central/a.tar.gz")).unwrap());
    assert_eq!(run(lab.context.command("find").args(["-name", "escaped"])).succeeded().stdout, "");
}

#[test]
fn modules_that_need_each_other_resolve() {
    let lab = Lab::new();
    lab.central.add("t:a:1", &needs(&["t:b:1"])).add("t:b:1", &needs(&["t:a:1"]));
    assert_eq!(jars(lab.submit("--packages ' t:a:1 , '")), "t_a-1 t_b-1");
}

#[test]
fn a_bad_download_never_reaches_the_cache() {
    let lab = Lab::new();
    let submit = || lab.submit("--packages t:a:1");
    lab.central.add("t:a:1", "");
    lab.server.state().cuts_jars = true;
    submit().exited(1).says("the download was cut off");
    lab.server.state().cuts_jars = false;
    lab.context.write("central/t/a/1/a-1.jar", jar("tampered"));
    submit().exited(1).says("checksum mismatch").says("copy is damaged");
    lab.central.put("t/a/1/a-1.jar", "<html>Please sign in</html>");
    submit().exited(1).says("not a whole jar");
    lab.central.add("t:a:1", "");
    let path = paths(&submit(), "--jars").remove(0);
    assert_eq!(fs::read(&path).unwrap(), jar("t:a:1"));
    // Damage after the fact costs only a download.
    fs::write(&path, "PK").unwrap();
    assert_eq!(fs::read(&paths(&submit(), "--jars")[0]).unwrap(), jar("t:a:1"));
}

#[test]
#[ignore = "mounts a small disk, which needs root"]
fn a_full_disk_is_named_and_leaves_the_cache_sound() {
    let lab = Lab::new();
    lab.central.add("t:a:1", "").put("t/a/1/a-1.jar", [vec![0; 1 << 20], jar("")].concat());
    let script = r#"mkdir cache && mount -t tmpfs -o size=256k none cache && ! "$@" &&
        mount -o remount,size=8m cache && "$@" && cmp home/.ivy2*/jars/t_a-1.jar central/t/a/1/a-1.jar"#;
    let submit = lab.ferro("submit --packages t:a:1 app.py");
    let mut confined = lab.context.command("unshare");
    confined.args(["--mount", "sh", "-c", script, "sh", FERRO]).args(submit.get_args());
    confined.envs(submit.get_envs().flat_map(|(name, value)| Some((name, value?))));
    run(&mut confined).succeeded().says("No space left on device").says("ferro cache prune");
}

#[test]
fn a_user_with_no_home_resolves_into_the_temporary_folder() {
    let lab = Lab::new();
    lab.central.add("t:a:1", "");
    let mut submit = lab.ferro("submit --packages t:a:1 app.py");
    submit
        .env_remove("FERRO_CACHE_DIR")
        .env("HOME", "/dev/null")
        .env("TMPDIR", lab.context.path(""));
    assert_eq!(fs::read(&paths(&run(&mut submit), "--jars")[0]).unwrap(), jar("t:a:1"));
}

#[test]
fn a_cache_whose_path_spark_would_split_is_not_used() {
    let lab = Lab::new();
    lab.central.add("t:a:1", "");
    let mut submit = lab.ferro("submit --packages t:a:1 app.py");
    submit.env("FERRO_CACHE_DIR", lab.context.path("a,b")).env("TMPDIR", lab.context.path(""));
    let path = &paths(&run(&mut submit), "--jars")[0];
    assert!(!std::path::Path::new(path).starts_with(lab.context.path("a,b")));
    assert_eq!(fs::read(path).unwrap(), jar("t:a:1"));
}

#[test]
fn of_sixteen_submits_on_a_cold_cache_every_survivor_is_right() {
    let lab = Lab::new();
    let ids: Vec<_> = (0..24).map(|number| format!("t:m{number}:1")).collect();
    lab.central.add(&ids[0], &needs(&ids[1..]));
    ids[1..].iter().for_each(|id| _ = lab.central.add(id, ""));
    lab.server.state().pause = Duration::from_millis(60);
    let start = |number| {
        let ivy = if number % 2 == 0 { "-c spark.jars.ivy=ivy" } else { "" };
        let mut submit = lab.ferro(&format!("submit {ivy} --packages t:m0:1 app.py"));
        submit.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let asked = |end| lab.server.state().requests.iter().filter(|head| head.contains(end)).count();
    let await_request = |end, seen| {
        for _ in (0..5000).take_while(|_| asked(end) == seen) {
            std::thread::sleep(Duration::from_millis(2));
        }
    };
    // The first to die hold the locks that the others wait for.
    let mut doomed: Vec<_> = (0..6).map(start).collect();
    await_request(".jar ", 0);
    let survivors: Vec<_> = (6..16).map(start).collect();
    for victim in &mut doomed {
        victim.kill().unwrap();
        victim.wait().unwrap();
    }
    for survivor in survivors {
        let output = survivor.wait_with_output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        let found = paths(
            &crate::context::Outcome { code: output.status.code(), stdout, stderr },
            "--jars",
        );
        let contents: Vec<_> = found.iter().map(|path| fs::read(path).unwrap()).collect();
        assert_eq!(contents, ids.iter().map(|id| jar(id)).collect::<Vec<_>>());
    }
}
