//! The delegation tokens that an application starts with.

use hdfs_native::{Credentials, SerializedFormat, Token};

use crate::Site;
use crate::short_name::short_name;

#[derive(Default)]
pub struct Tokens(Credentials);

impl Tokens {
    pub(crate) fn add(&mut self, token: Token) {
        self.0.add_token(token.service().to_owned(), token);
    }

    /// The user's name by the site's rules. A token is the one place where every kind of ticket
    /// cache shows its whole principal.
    pub fn owner(&self, site: &Site) -> Option<String> {
        let [_version, length, rest @ ..] = self.0.tokens().first()?.identifier() else {
            return None;
        };
        let principal =
            str::from_utf8(rest.get(..usize::from(*length)).filter(|_| *length < 128)?).ok()?;
        Some(short_name(&site.get("hadoop.security.auth_to_local").unwrap_or_default(), principal))
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.to_bytes(SerializedFormat::Writable)
    }
}
