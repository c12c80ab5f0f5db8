//! Reads a pod template into plain JSON (`KubernetesUtils.loadPodFromTemplate`).

use serde_json::{Value, json};

use crate::checks::slip_in_yaml;

const POD_MAPS: [&str; 5] =
    ["/metadata", "/metadata/labels", "/metadata/annotations", "/spec", "/spec/nodeSelector"];
const POD_LISTS: [&str; 3] = ["/spec/containers", "/spec/volumes", "/spec/imagePullSecrets"];
const CONTAINER_MAPS: [&str; 5] =
    ["", "/resources", "/resources/requests", "/resources/limits", "/securityContext"];
const CONTAINER_LISTS: [&str; 4] = ["/args", "/env", "/ports", "/volumeMounts"];
/// Fields that hold text, or a list or map of text. Stock takes a bare number or `true` there; the
/// API server does not.
const TEXT_FIELDS: [&str; 9] = [
    "annotations",
    "args",
    "command",
    "labels",
    "matchLabels",
    "name",
    "nodeSelector",
    "value",
    "values",
];
/// The reverse: stock takes a quoted number or `"true"` in these, and in any `…Seconds`.
const TYPED_FIELDS: [&str; 19] = [
    "allowPrivilegeEscalation",
    "automountServiceAccountToken",
    "containerPort",
    "defaultMode",
    "enableServiceLinks",
    "failureThreshold",
    "fsGroup",
    "hostNetwork",
    "hostPort",
    "mode",
    "optional",
    "priority",
    "privileged",
    "readOnly",
    "readOnlyRootFilesystem",
    "runAsGroup",
    "runAsNonRoot",
    "runAsUser",
    "weight",
];
/// Maps whose keys are the user's own, and whose values are text already.
const FREE_MAPS: [&str; 2] = ["options", "volumeAttributes"];

/// Whatever the steps add to has the right shape in the result, or is absent.
pub(super) fn parse(text: &str) -> Result<Value, String> {
    let options = serde_saphyr::options! { strict_booleans: true, leading_zero_numbers_as_strings: true, with_snippet: false };
    let mut pod: Value = serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        slip_in_yaml(text).map_or(error.to_string(), |slip| format!("{error}; {slip}"))
    })?;
    if !pod.is_object() || pod.get("kind").is_some_and(|kind| kind != "Pod") {
        return Err("it does not describe a Pod".to_owned());
    }
    check_shape(&pod, "", &POD_MAPS, &POD_LISTS)?;
    for (index, container) in pod["spec"]["containers"].as_array().into_iter().flatten().enumerate()
    {
        check_shape(
            container,
            &format!("/spec/containers/{index}"),
            &CONTAINER_MAPS,
            &CONTAINER_LISTS,
        )?;
    }
    coerce(&mut pod, "");
    Ok(pod)
}

fn check_shape(value: &Value, place: &str, maps: &[&str], lists: &[&str]) -> Result<(), String> {
    let misfit = |paths: &[&str], fits: fn(&Value) -> bool, shape: &str| {
        let path = paths.iter().find(|path| {
            value.pointer(path).is_some_and(|found| !found.is_null() && !fits(found))
        })?;
        Some(format!("`{}` must be a {shape}", format!("{place}{path}")[1..].replace('/', ".")))
    };
    misfit(maps, Value::is_object, "map")
        .or_else(|| misfit(lists, Value::is_array, "list"))
        .map_or(Ok(()), Err)
}

fn coerce(value: &mut Value, field: &str) {
    let holds_text = TEXT_FIELDS.contains(&field);
    match value {
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| coerce(item, if item.is_object() { "" } else { field })),
        Value::Object(_) if FREE_MAPS.contains(&field) => {}
        Value::Object(map) => map
            .iter_mut()
            .for_each(|(key, item)| coerce(item, if holds_text { field } else { key })),
        Value::Bool(_) | Value::Number(_) if holds_text => *value = json!(value.to_string()),
        // File modes are written in octal, as in `0440`.
        Value::String(digits)
            if ["defaultMode", "mode"].contains(&field) && digits.starts_with('0') =>
        {
            if let Ok(mode) = u32::from_str_radix(digits, 8) {
                *value = json!(mode);
            }
        }
        Value::String(text) if TYPED_FIELDS.contains(&field) || field.ends_with("Seconds") => {
            if let Ok(typed @ (Value::Bool(_) | Value::Number(_))) = text.parse() {
                *value = typed;
            }
        }
        _ => {}
    }
}

/// Takes the driver's container out of the pod: the named one, or else the first.
pub(super) fn take_container(pod: &mut Value, name: Option<&str>) -> Option<Value> {
    let containers =
        pod["spec"]["containers"].as_array_mut().filter(|containers| !containers.is_empty())?;
    let named =
        containers.iter().position(|container| name.is_some_and(|name| container["name"] == name));
    Some(containers.remove(named.unwrap_or(0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scalars_get_the_type_that_the_api_server_wants() {
        let text = "\u{feff}metadata:\r\n  labels: {a: 1, b: true, c: no, mode: 007}\r\nspec:\r\n  priority: 5\r\n  \
                    volumes: [{name: v, secret: {defaultMode: 0440}}]\r\n";
        let pod = parse(text).unwrap();
        assert_eq!(
            pod["metadata"]["labels"],
            json!({"a": "1", "b": "true", "c": "no", "mode": "007"})
        );
        assert_eq!(
            pod["spec"],
            json!({"priority": 5, "volumes": [{"name": "v", "secret": {"defaultMode": 0o440}}]})
        );
    }

    #[test]
    fn quoted_numbers_and_flags_lose_their_quotes_only_where_they_must() {
        let text = "metadata: {labels: {priority: '1'}}\nspec: {priority: '5', hostNetwork: 'true', \
                    volumes: [{csi: {volumeAttributes: {readOnly: 'true'}}}]}";
        let volume = json!({"csi": {"volumeAttributes": {"readOnly": "true"}}});
        let spec = json!({"priority": 5, "hostNetwork": true, "volumes": [volume]});
        assert_eq!(
            parse(text).unwrap(),
            json!({"metadata": {"labels": {"priority": "1"}}, "spec": spec})
        );
    }

    #[test]
    fn a_wrong_shape_is_named() {
        assert_eq!(
            parse("spec: {containers: [{env: {A: b}}]}").unwrap_err(),
            "`spec.containers.0.env` must be a list"
        );
        assert_eq!(parse("metadata: text").unwrap_err(), "`metadata` must be a map");
        for text in ["", "kind: Deployment", "[1]", "a: [", &"[".repeat(100_000)] {
            assert!(parse(text).is_err());
        }
    }
}
