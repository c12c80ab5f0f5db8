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
            for rest in setting.split("://").skip(1) {
                let url = rest.split([' ', '"', '\'']).next().unwrap_or_default();
                let login = url.split('/').next().and_then(|host| host.rsplit_once('@'));
                found.extend(
                    login.and_then(|(login, _)| login.rsplit(':').next()).map(String::from),
                );
            }
        }
        found.retain(|secret| secret.len() >= SHORTEST);
        found.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Self(found)
    }

    pub fn hide(&self, text: &str) -> String {
        let in_urls = Redactor::urls(text).into_owned();
        self.0.iter().fold(in_urls, |text, secret| text.replace(secret, "***"))
    }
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
    }
}
