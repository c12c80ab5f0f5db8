//! The credentials of package indexes, found so that they can be hidden.

use spark::{Env, Redactor};

/// Hiding a shorter text would garble the rest.
const SHORTEST: usize = 6;

/// It has no way to be printed.
pub struct Credentials(Vec<String>);

impl Credentials {
    /// Those in the URLs of `settings`, and in variables that are named as secrets.
    pub fn find(settings: impl Iterator<Item = String>, env: &Env) -> Self {
        let redactor = Redactor::default();
        let variables = env.iter().filter(|(name, _)| redactor.is_secret(name));
        let mut found: Vec<_> = variables.map(|(_, value)| value.to_owned()).collect();
        for setting in settings {
            let logins = setting.split("://").skip(1).flat_map(login);
            found.extend(logins.flat_map(|it| it.rsplit(':').next()).map(String::from));
        }
        found.retain(|secret| secret.len() >= SHORTEST);
        found.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Self(found)
    }

    /// For people, so it errs on the side of hiding.
    pub fn hide(&self, text: &str) -> String {
        self.remove(&Redactor::urls(text))
    }

    /// Leaves all else, such as the query or the branch that tells two URLs apart.
    pub fn remove(&self, text: &str) -> String {
        let mut parts = text.split("://");
        let start = parts.next().unwrap_or_default().to_owned();
        let urls = parts.map(|rest| login(rest).map_or(rest, |it| &rest[it.len()..]));
        let text = urls.fold(start, |text, rest| text + "://" + rest);
        self.0.iter().fold(text, |text, secret| text.replace(secret, "***"))
    }
}

/// What stands before the host, in the text that follows a `://`.
fn login(rest: &str) -> Option<&str> {
    Some(rest.split(['/', ' ', '"', '\'']).next()?.rsplit_once('@')?.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_is_hidden_outside_its_url_too() {
        let env = Env::new([("INDEX_TOKEN".to_owned(), "in-the-path".to_owned())]);
        let settings = ["-i https://me:hunter2@a.invalid/simple".to_owned()];
        let credentials = Credentials::find(settings.into_iter(), &env);
        let shown = credentials.hide("bad hunter2 for https://a.invalid/in-the-path/six?sig=1");
        assert_eq!(shown, "bad *** for https://a.invalid/***/six?***");
        let kept = credentials.remove("git+https://me:pw@a.invalid/b.git@v2?c=1");
        assert_eq!(kept, "git+https://@a.invalid/b.git@v2?c=1");
    }
}
