//! URLs and logins that are safe to print.

use std::fmt;

use percent_encoding::percent_decode_str;
use url::{ParseError, Url};

use crate::{Error, Fault};

/// A user name and password. It has no way to be printed.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Login {
    pub user: String,
    pub password: String,
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Login")
    }
}

/// A URL with its login held apart. It prints with neither the login nor the query, which in a
/// signed URL is a credential too.
#[derive(Clone, PartialEq, Eq)]
pub struct Link {
    url: Url,
    login: Option<Login>,
}

impl Link {
    pub fn parse(text: &str) -> Result<Self, Error> {
        // Without a scheme, the user of `me:password@host` passes for one.
        let has_scheme =
            |url: &Url| url.has_host() || url.scheme() == "file" || !text.contains('@');
        let parsed = Url::parse(text)
            .and_then(|url| Some(url).filter(has_scheme).ok_or(ParseError::RelativeUrlWithoutBase));
        let mut url = parsed.map_err(|cause| unreadable(text, cause))?;
        let decoded = |part| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let login = (!url.username().is_empty() || url.password().is_some()).then(|| Login {
            user: decoded(url.username()),
            password: decoded(url.password().unwrap_or_default()),
        });
        // These fail only for URLs that cannot hold a login.
        let _ = (url.set_username(""), url.set_password(None));
        url.set_fragment(None);
        Ok(Self { url, login })
    }

    /// The URL without its login.
    pub fn url(&self) -> &Url {
        &self.url
    }

    pub fn login(&self) -> Option<&Login> {
        self.login.as_ref()
    }

    /// Takes `login` unless the URL had one of its own.
    pub fn or_login(mut self, login: Option<Login>) -> Self {
        self.login = self.login.or(login);
        self
    }

    /// The file at `path` below this folder. Each segment is encoded, so it stays a segment.
    pub fn child(&self, path: &str) -> Self {
        let mut child = self.clone();
        if let Ok(mut segments) = child.url.path_segments_mut() {
            segments.pop_if_empty().extend(path.split('/'));
        }
        child
    }
}

/// Where the login ends is not known, so nothing before the last `@` is shown.
fn unreadable(text: &str, cause: ParseError) -> Error {
    let public = text.rsplit('@').next().and_then(|rest| rest.split('?').next());
    let public = public.unwrap_or_default();
    let (public, cause) = match cause {
        ParseError::RelativeUrlWithoutBase => (public, "no scheme, such as https:// or file:"),
        // What reads as the port may be a password that a comma cut short.
        ParseError::InvalidPort => (
            public.rsplit_once(':').map_or(public, |(start, _)| start),
            "a bad port, or a password whose `,/?#` are not percent-encoded",
        ),
        _ => return Error::new(public, Fault::Invalid(cause.to_string())),
    };
    Error::new(public, Fault::Invalid(cause.into()))
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.url[..url::Position::AfterPath])
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
