use std::sync::atomic::{AtomicU32, Ordering};
use std::{fs, io, thread};

use fetch::cache::{Cache, Entry};

fn build(cache: &Cache, name: &str, bytes: usize) -> Entry {
    cache.get_or_build("a-v1", name, name, |at| fs::write(at.join("x"), vec![0; bytes])).unwrap()
}

#[test]
fn many_at_once_build_once() {
    let folder = tempfile::tempdir().unwrap();
    let (cache, builds) = (Cache::new(folder.path()), AtomicU32::new(0));
    thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| {
                let entry = cache.get_or_build("a-v1", "n", "", |at| {
                    builds.fetch_add(1, Ordering::Relaxed);
                    fs::write(at.join("x"), "whole")
                });
                assert_eq!(fs::read(entry.unwrap().path().join("x")).unwrap(), b"whole");
            });
        }
    });
    assert_eq!(builds.into_inner(), 1);
}

#[test]
fn a_failed_or_cut_off_build_is_no_entry() {
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::new(folder.path());
    assert!(cache.get_or_build("a-v1", "n", "", |_| Err(io::Error::other("no"))).is_err());
    assert_eq!(fs::read_dir(folder.path().join("a-v1")).unwrap().count(), 0);
    let path = build(&cache, "n", 1).path().to_owned();
    fs::remove_file(path.join(".ready")).unwrap();
    assert!(cache.get("a-v1", "n").is_none());
    assert_eq!(fs::read(build(&cache, "n", 2).path().join("x")).unwrap().len(), 2);
}

#[test]
fn pruning_takes_the_oldest_but_nothing_in_use_and_nothing_foreign() {
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::new(folder.path());
    fs::create_dir_all(folder.path().join("photos/2020")).unwrap();
    let _held = build(&cache, "held", 1000);
    for name in ["old", "new"] {
        thread::sleep(std::time::Duration::from_millis(20));
        build(&cache, name, 1000);
    }
    let removed = cache.prune(2500, |_| true).unwrap();
    assert_eq!(removed.iter().map(|entry| &entry.name).collect::<Vec<_>>(), ["old"]);
    assert!(folder.path().join("photos/2020").exists());
}

#[test]
fn pruning_leaves_what_the_cache_did_not_make() {
    let folder = tempfile::tempdir().unwrap();
    for (project, lock) in [("project", ""), ("api-v2", "[[package]]")] {
        fs::create_dir_all(folder.path().join(project).join("poetry")).unwrap();
        fs::write(folder.path().join(project).join("poetry.lock"), lock).unwrap();
    }
    assert!(Cache::new(folder.path()).prune(0, |_| true).unwrap().is_empty());
    assert!(folder.path().join("project/poetry").exists());
}
