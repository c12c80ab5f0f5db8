//! `hadoop.security.auth_to_local`: the rules that turn a Kerberos principal into a user name.

use regex_lite::{Captures, Regex};

const RULE: &str =
    r"DEFAULT|RULE:\[(\d+):([^\]]*)\](?:\(([^)]*)\))?(?:s/([^/]*)/([^/]*)/(g)?)?/?(L)?";

/// The name that the first matching `RULE` gives, or else the principal's first component.
pub(crate) fn short_name(rules: &str, principal: &str) -> String {
    let (name, realm) = principal.split_once('@').unwrap_or((principal, ""));
    let parts: Vec<&str> = [realm].into_iter().chain(name.split('/')).collect();
    // `DEFAULT` holds only in the default realm, so the rules after it still count.
    let by_rule = (!realm.is_empty() && rules.contains("RULE:"))
        .then(|| Regex::new(RULE).ok()?.captures_iter(rules).find_map(|rule| apply(&rule, &parts)));
    by_rule.flatten().unwrap_or_else(|| parts[1].to_owned())
}

fn apply(rule: &Captures, parts: &[&str]) -> Option<String> {
    let group = |index| rule.get(index).map(|found| found.as_str());
    if group(1)?.parse() != Ok(parts.len() - 1) {
        return None;
    }
    let fill = |text: String, (index, part)| text.replace(&format!("${index}"), part);
    let mut name = parts.iter().copied().enumerate().fold(group(2)?.to_owned(), fill);
    if let Some(filter) = group(3) {
        pattern(&format!("^(?:{filter})$"))?.find(&name)?;
    }
    if let (Some(from), Some(to)) = (group(4), group(5)) {
        // Java ends a group's number at the first letter. This library would read on.
        let to = pattern(r"\$(\d)")?.replace_all(to, "$${$1}");
        name = pattern(from)?.replacen(&name, usize::from(group(6).is_none()), to).into_owned();
    }
    Some(if group(7).is_some() { name.to_lowercase() } else { name })
}

/// Java's `\Q…\E` quotes text, and vendors' generated rules use it.
fn pattern(java: &str) -> Option<Regex> {
    let mut pieces = java.split(r"\Q");
    let first = pieces.next()?.to_owned();
    let quoted = pieces.map(|piece| piece.split_once(r"\E").unwrap_or((piece, "")));
    Regex::new(&quoted.fold(first, |all, (text, rest)| all + &regex_lite::escape(text) + rest)).ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_first_rule_that_matches_wins() {
        let rules = r"RULE:[2:$1@$0](nn@LAB)s/.*/hdfs/
            RULE:[1:$1@$0](.*@\QCORP.COM\E$)s/@\QCORP.COM\E$///L
            RULE:[1:$1](svc-.*)s/svc-(.*)/$1_bot/
            DEFAULT";
        for (principal, name) in [
            ("nn/host@LAB", "hdfs"),
            ("Alice@CORP.COM", "alice"),
            ("svc-etl@LAB", "etl_bot"),
            ("Bob/host@LAB", "Bob"),
            ("svc-proxied", "svc-proxied"),
        ] {
            assert_eq!(super::short_name(rules, principal), name);
        }
    }
}
