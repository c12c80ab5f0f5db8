//! The kinds of object that a submit creates.

use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Pod,
    ConfigMap,
    Secret,
    PersistentVolumeClaim,
    Service,
    NetworkPolicy,
}

impl Kind {
    /// The API group, which is empty for the core one.
    pub fn group(self) -> &'static str {
        if self == Self::NetworkPolicy { "networking.k8s.io" } else { "" }
    }

    pub fn plural(self) -> &'static str {
        match self {
            Self::Pod => "pods",
            Self::ConfigMap => "configmaps",
            Self::Secret => "secrets",
            Self::PersistentVolumeClaim => "persistentvolumeclaims",
            Self::Service => "services",
            Self::NetworkPolicy => "networkpolicies",
        }
    }

    /// Whether a pod mounts it, and so cannot start without it.
    pub fn is_mounted(self) -> bool {
        matches!(self, Self::ConfigMap | Self::Secret | Self::PersistentVolumeClaim)
    }

    fn api_version(self) -> String {
        format!("{}/v1", self.group()).trim_start_matches('/').to_owned()
    }

    /// The URL path of all objects of this kind in a namespace.
    pub fn path(self, namespace: &str) -> String {
        let root = if self.group().is_empty() { "api" } else { "apis" };
        format!("/{root}/{}/namespaces/{namespace}/{}", self.api_version(), self.plural())
    }
}

/// The body stays plain JSON, so that fields of a pod template that ferro has never heard of survive.
#[derive(Clone)]
pub struct Object {
    pub kind: Kind,
    pub name: String,
    pub body: Value,
}

impl Object {
    pub(super) fn new(kind: Kind, namespace: &str, name: &str, mut body: Value) -> Self {
        body["apiVersion"] = json!(kind.api_version());
        body["kind"] = json!(format!("{kind:?}"));
        body["metadata"]["name"] = json!(name);
        body["metadata"]["namespace"] = json!(namespace);
        drop_nulls(&mut body);
        Self { kind, name: name.to_owned(), body }
    }

    pub fn path(&self, namespace: &str) -> String {
        format!("{}/{}", self.kind.path(namespace), self.name)
    }
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(map) => map.retain(|_, item| {
            drop_nulls(item);
            !item.is_null()
        }),
        _ => {}
    }
}

impl std::fmt::Display for Object {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?} {}", self.kind, self.name)
    }
}
