//! The address of a server.

use std::fmt;

use serde::{Deserialize, Serialize};
use url::{Host, Url};

const AZURE_ADVICE: &str = "use Azure's v1 address, https://RESOURCE.openai.azure.com/openai/v1, \
                            with the deployment as the model";

/// An HTTP address. A user name and password in it are used, but never shown or saved.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(with = "String"))]
#[serde(try_from = "String", into = "String")]
pub struct Address(Url);

impl Address {
    /// The address with its credentials and no trailing slash, ready for a path to be appended.
    pub fn for_request(&self) -> &str {
        self.0.as_str().trim_end_matches('/')
    }

    pub fn password(&self) -> Option<&str> {
        self.0.password()
    }

    pub fn shares_origin_with(&self, other: &Self) -> bool {
        self.0.origin() == other.0.origin()
    }

    pub fn is_loopback(&self) -> bool {
        match self.0.host() {
            Some(Host::Ipv4(ip)) => ip.is_loopback(),
            Some(Host::Ipv6(ip)) => ip.is_loopback(),
            name => name == Some(Host::Domain("localhost")),
        }
    }
}

impl TryFrom<String> for Address {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let url = Url::parse(text.trim()).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("not an address; write it like http://localhost:8888")?;
        match (url.query(), url.fragment()) {
            (None, None) => Ok(Self(url)),
            (Some(query), _) if query.contains("api-version") => Err(AZURE_ADVICE),
            _ => Err("paths are appended to this address, so leave out its ? or # part"),
        }
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.to_string()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let origin = self.0.origin().ascii_serialization();
        write!(f, "{origin}{}", self.0.path().trim_end_matches('/'))
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_used_but_not_saved() {
        let address = Address::try_from("http://me:pw@localhost:8888/sx/".to_owned()).unwrap();
        assert_eq!(address.for_request(), "http://me:pw@localhost:8888/sx");
        assert_eq!(serde_json::json!(address), "http://localhost:8888/sx");
    }
}
