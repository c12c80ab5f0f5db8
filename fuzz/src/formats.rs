//! The JVM's and Hadoop's file formats, and the small grammars.

use std::collections::HashMap;
use std::hint::black_box;
use std::io;
use std::time::Duration;

use hadoop::{Location, Site};
use jvm::class::{Body, Class};
use jvm::jar::{Jar, MANIFEST};
use jvm::properties::{self, Property};
use jvm::serial::{Graph, Item, class_id};
use spark::checks::known;
use spark::standalone::log::Page;
use spark::standalone::{Request, rpc};
use spark::units::{self, Unit};
use spark::{Redactor, Resource, Version, option_string};

use crate::{Scratch, parts};

pub fn properties(input: &[u8]) -> Option<()> {
    fn pairs(all: &[Property]) -> Vec<(&str, &str)> {
        all.iter().map(|it| (it.key.as_str(), it.value.as_str())).collect()
    }
    let read = properties::parse(&jvm::decode(input).0).ok()?;
    let again = properties::parse(&properties::write(pairs(&read))).expect("it reads back");
    assert_eq!(pairs(&again), pairs(&read));
    Some(())
}

pub fn class(input: &[u8]) -> Option<()> {
    black_box((Class::parse(input).ok(), class_id(input).ok()));
    let body = Body::parse(input).ok()?;
    black_box(body.classes().chain(body.literals()).count());
    let mut reader = known::Reader::default();
    reader.read(&body);
    black_box(reader.finish());
    Some(())
}

pub fn jar(input: &[u8]) -> Option<()> {
    let scratch = Scratch::new();
    let jar = Jar::open(scratch.write("a.jar", input)).ok()?;
    let manifest = jar.read(MANIFEST).ok()?.unwrap_or_default();
    jar.for_each_entry(|name, place| {
        if let (true, Ok(content)) = (jvm::jar::is_signature(name), jar.read_at(place)) {
            black_box(jvm::signature::judge(&content, &manifest));
        }
    })
    .ok()?;
    jar.attribute("Main-Class").ok()?;
    jar.copy(io::sink(), |_| true).ok()
}

pub fn serial(input: &[u8]) -> Option<()> {
    let read = |answer: Item| {
        let reply = rpc::reply(Request::Status("driver-1"), answer);
        black_box(reply.map(|reply| (reply.cause(), reply.to_stock_text())));
        black_box((rpc::failure(answer), rpc::drivers(answer), rpc::ui_port(answer)));
    };
    Graph::read(input).ok()?.extract(read).ok()
}

pub fn site(input: &[u8]) -> Option<()> {
    let scratch = Scratch::new();
    for (name, content) in ["core-site.xml", "a.xml"].into_iter().zip(parts(input)) {
        scratch.write(name, content);
    }
    let variables = HashMap::from([("env.A".into(), "a".into())]);
    let mut site = Site::new(vec![scratch.path().into()], variables);
    site.load("core-site.xml").ok()?;
    for (key, _) in site.entries() {
        black_box((site.list(key), site.number(key).ok()));
    }
    black_box(hadoop::resource_manager_addresses(&site, "address", 8032));
    black_box(hadoop::logs::roots(&site).ok());
    let mut copy = Site::default();
    copy.load_text("copy", &site.to_xml()).expect("it reads back");
    assert!(copy.entries().eq(site.entries()));
    Some(())
}

/// What users type as one value.
pub fn text(input: &[u8]) -> Option<()> {
    let text = str::from_utf8(input).ok()?;
    black_box((units::bytes(text, Unit::MIB), units::nearest_size(text)));
    black_box((units::duration(text, Duration::from_secs(1)), Version::parse(text)));
    black_box((maven::Package::parse_list(text).ok(), maven::Exclusion::parse(text).ok()));
    black_box(fetch::Link::parse(text).map(|link| link.child(text).to_string()).ok());
    black_box(Location::from_uri(text, &Location::local("/")).map(|it| it.to_uri()).ok());
    black_box((Resource::from_uri(text).file_name(), Page::parse(text), Redactor::message(text)));
    let words = option_string::split_command(text);
    assert_eq!(option_string::split_command(&option_string::join(&words)), words);
    black_box(Redactor::default().command(&words));
    Some(())
}
