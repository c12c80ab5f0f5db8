//! The permissions that a submitter and a driver need, and the Role that grants them.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Kind, Plan};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Need {
    pub group: &'static str,
    pub resource: &'static str,
    pub verb: &'static str,
}

impl Need {
    pub fn new(verb: &'static str, kind: Kind) -> Self {
        Self { group: kind.group(), resource: kind.plural(), verb }
    }

    /// The question of an access review.
    pub fn attributes(&self, namespace: &str) -> Value {
        json!({"namespace": namespace, "group": self.group, "resource": self.resource, "verb": self.verb})
    }

    pub fn is_granted_by(&self, rules: &[Rule]) -> bool {
        let has = |list: &[String], wanted| list.iter().any(|item| item == wanted || item == "*");
        rules.iter().filter(|rule| rule.resource_names.is_empty()).any(|rule| {
            has(&rule.verbs, self.verb)
                && has(&rule.api_groups, self.group)
                && has(&rule.resources, self.resource)
        })
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rule {
    verbs: Vec<String>,
    api_groups: Vec<String>,
    resources: Vec<String>,
    resource_names: Vec<String>,
}

/// What the submit cannot succeed without.
pub fn to_submit(plan: &Plan, waits: bool) -> Vec<Need> {
    let mut needs = BTreeSet::from([Need::new("create", Kind::Pod)]);
    // Without `watch`, waiting falls back on polling.
    needs.extend(waits.then_some(Need::new("get", Kind::Pod)));
    for object in &plan.others {
        needs.insert(Need::new("create", object.kind));
        // What exists before the pod learns its owner by a patch.
        needs.extend(object.kind.is_mounted().then_some(Need::new("patch", object.kind)));
    }
    needs.into_iter().collect()
}

/// What a driver cannot get executors without. An account that has these is taken to be set up.
pub fn to_start_executors() -> [Need; 3] {
    [
        Need::new("create", Kind::Pod),
        Need::new("watch", Kind::Pod),
        Need::new("create", Kind::ConfigMap),
    ]
}

/// All that a driver asks for with default settings, its clean-up included.
pub fn to_drive() -> Vec<Need> {
    let verbs: [(Kind, &[&str]); 4] = [
        (Kind::Pod, &["get", "list", "watch", "create", "patch", "delete", "deletecollection"]),
        (Kind::ConfigMap, &["create", "deletecollection"]),
        (Kind::Service, &["deletecollection"]),
        (Kind::PersistentVolumeClaim, &["list", "create", "deletecollection"]),
    ];
    verbs.iter().flat_map(|(kind, verbs)| verbs.iter().map(|verb| Need::new(verb, *kind))).collect()
}

fn by_resource(needs: &[Need]) -> BTreeMap<(&str, &str), Vec<&str>> {
    let mut verbs = BTreeMap::<_, Vec<_>>::new();
    for need in needs {
        verbs.entry((need.group, need.resource)).or_default().push(need.verb);
    }
    verbs
}

/// Such as "create, patch configmaps; create pods".
pub fn describe(needs: &[Need]) -> String {
    let parts = by_resource(needs)
        .into_iter()
        .map(|((_, resource), verbs)| format!("{} {resource}", verbs.join(", ")));
    parts.collect::<Vec<_>>().join("; ")
}

/// A Role and its binding, ready for `kubectl apply`.
pub fn grant(name: &str, namespace: &str, needs: &[Need], user: &str) -> String {
    let rules: String = (by_resource(needs).into_iter())
        .map(|((group, resource), verbs)| {
            format!(
                "- {{apiGroups: [{group:?}], resources: [{resource}], verbs: [{}]}}\n",
                verbs.join(", ")
            )
        })
        .collect();
    let subject =
        match user.strip_prefix("system:serviceaccount:").and_then(|rest| rest.split_once(':')) {
            Some((home, account)) => {
                format!("{{kind: ServiceAccount, name: {account:?}, namespace: {home:?}}}")
            }
            None => format!("{{kind: User, name: {}}}", json!(user)),
        };
    let head = |kind: &str| {
        let metadata = format!("{{name: {name}, namespace: {namespace:?}}}");
        format!("apiVersion: rbac.authorization.k8s.io/v1\nkind: {kind}\nmetadata: {metadata}\n")
    };
    let role = format!("{{apiGroup: rbac.authorization.k8s.io, kind: Role, name: {name}}}");
    format!(
        "{}rules:\n{rules}---\n{}roleRef: {role}\nsubjects: [{subject}]",
        head("Role"),
        head("RoleBinding")
    )
}
