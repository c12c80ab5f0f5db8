//! Who the client is to Hadoop.

use std::sync::Arc;

use hadoop_native::HadoopError;
use hadoop_native::security::gssapi::SpnegoSession;
use hadoop_native::security::user::User;
use hadoop_native::security::{ClientAuth, KerberosCredentials};

use crate::{Error, Result, Site};

#[derive(Clone, Debug)]
pub struct Keytab {
    pub principal: String,
    pub path: String,
}

#[derive(Clone, Debug)]
pub struct Login {
    /// The short name of the user whom requests are made for.
    pub user: String,
    /// What servers are told beside the Kerberos principal, or in its place.
    pub(crate) claimed: Option<String>,
    pub(crate) keytab: Option<KerberosCredentials>,
}

impl Login {
    /// Without Kerberos the client is `local_user`. With it, and no keytab, the ticket cache decides.
    pub fn new(
        site: &Site,
        local_user: &str,
        keytab: Option<Keytab>,
        proxy_user: Option<String>,
    ) -> Result<Self> {
        if !site.uses_kerberos() {
            let user = proxy_user.unwrap_or_else(|| local_user.to_owned());
            return Ok(Self { claimed: Some(user.clone()), user, keytab: None });
        }
        // Opening a session sends nothing. Later calls would blame the ticket for a missing library.
        if let Err(HadoopError::OperationFailed(_)) = SpnegoSession::new("HTTP", "localhost") {
            return Err(Error::NoKerberos);
        }
        let (own, keytab) = match keytab {
            Some(Keytab { principal, path }) => (
                User::get_user_info_from_principal(&principal, None),
                KerberosCredentials::new(Some(principal), Some(path), None)?,
            ),
            None => (User::get_user_info(None, true), None),
        };
        let own = own.real_user.ok_or_else(|| {
            Error::SignIn("there is no Kerberos ticket, or it has expired".into())
        })?;
        Ok(Self { user: proxy_user.clone().unwrap_or(own), claimed: proxy_user, keytab })
    }

    /// The token that follows `Negotiate` in a request to one of Hadoop's web servers.
    pub fn negotiate(&self, host: &str) -> Result<Vec<u8>> {
        Ok(SpnegoSession::with_auth("HTTP", host, self.auth())?.step(None)?)
    }

    pub(crate) fn auth(&self) -> Option<Arc<ClientAuth>> {
        self.keytab.clone().map(ClientAuth::new)
    }
}
