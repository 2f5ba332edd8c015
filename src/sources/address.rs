//! The address of a server that holds runs.
//!
//! A typed password is taken out at once and kept aside for the life of the process. So no path,
//! message or export can hold it, and a run's path can still be opened again.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use itertools::Itertools;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::text::secrets::by_shape;

/// The parameters that choose a page of a server's runs.
const PAGING: [&str; 2] = ["after", "limit"];

/// `SCHEME://USER@HOSTS/PATH?NAME=VALUE#RUN`, with each part as it was typed.
///
/// It is no `Url`, which can have neither several hosts nor a user with no host.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Address {
    pub scheme: String,
    user: String,
    hosts: String,
    path: String,
    parameters: Vec<(String, String)>,
    /// The name of the one run that is wanted.
    pub run: Option<String>,
}

impl Address {
    pub fn parse(text: &str) -> Option<Self> {
        let (scheme, rest) = text.split_once("://")?;
        let is_in_scheme = |c: char| c.is_ascii_alphanumeric() || c == '+';
        if scheme.is_empty() || !scheme.chars().all(is_in_scheme) {
            return None;
        }
        let (authority, rest) = rest.split_at(authority_length(rest));
        let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, mut password) = split(login, ':');
        let (rest, run) = split(rest, '#');
        let (path, query) = split(rest, '?');
        let mut parameters = Vec::new();
        for pair in query.unwrap_or_default().split('&') {
            match split(pair, '=') {
                ("", _) => {}
                ("password", value) => password = value,
                (name, value) => parameters.push((name.into(), value.unwrap_or_default().into())),
            }
        }
        let address = Self {
            scheme: scheme.to_owned(),
            user: user.to_owned(),
            hosts: hosts.to_owned(),
            path: path.to_owned(),
            parameters,
            run: run.filter(|run| !run.is_empty()).map(String::from),
        };
        if let Some(password) = password {
            passwords().insert(address.server(), decoded(password));
        }
        Some(address)
    }

    pub fn user(&self) -> String {
        decoded(&self.user)
    }

    /// The password that was typed for this server and user.
    pub fn password(&self) -> Option<String> {
        passwords().get(&self.server()).cloned()
    }

    /// Each host and its port. Either may be empty.
    pub fn hosts(&self) -> impl Iterator<Item = (String, &str)> {
        self.hosts.split(',').map(|host| {
            let (name, port) = split_port(host);
            (decoded(name.trim_matches(['[', ']'])), port)
        })
    }

    pub fn database(&self) -> String {
        decoded(self.path.trim_start_matches('/'))
    }

    pub fn parameters(&self) -> impl Iterator<Item = (String, String)> {
        (self.parameters.iter()).map(|(name, value)| (decoded(name), decoded(value)))
    }

    /// The address without a page or a run.
    pub fn server(&self) -> String {
        let mut whole = self.clone();
        (whole.parameters).retain(|(name, _)| !PAGING.contains(&name.as_str()));
        whole.to_string()
    }

    /// The address of the page that follows the run `name`.
    pub fn page_after(&self, name: &str) -> Self {
        let mut next = self.clone();
        let name = name.split('-');
        let name = name.map(|part| utf8_percent_encode(part, NON_ALPHANUMERIC));
        next.parameters.retain(|(name, _)| name != "after");
        (next.parameters).push(("after".to_owned(), name.format("-").to_string()));
        next
    }

    /// The address with its run.
    pub fn in_full(&self) -> String {
        let run = self.run.as_ref().map(|run| format!("#{run}"));
        format!("{self}{}", run.unwrap_or_default())
    }
}

/// The address without its run.
impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let at = if self.user.is_empty() { "" } else { "@" };
        let (scheme, user, hosts, path) = (&self.scheme, &self.user, &self.hosts, &self.path);
        let mut text = format!("{scheme}://{user}{at}{hosts}{path}");
        for (nth, (name, value)) in self.parameters.iter().enumerate() {
            text += &format!("{}{name}={value}", if nth == 0 { '?' } else { '&' });
        }
        f.write_str(&by_shape(&text))
    }
}

fn passwords() -> MutexGuard<'static, BTreeMap<String, String>> {
    static TYPED: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());
    TYPED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The length of `USER:PASSWORD@HOSTS`. A password with a bare `/`, `?` or `#` seems to end it
/// early, which shows in a port that is no number.
fn authority_length(text: &str) -> usize {
    let end_from = |at: usize| (text[at..].find(['/', '?', '#'])).map_or(text.len(), |n| at + n);
    let head = &text[..end_from(0)];
    let has_port = |host| split_port(host).1.chars().all(|c| c.is_ascii_digit());
    match text.find('@') {
        Some(at) if at > head.len() && !head.split(',').all(has_port) => end_from(at),
        _ => head.len(),
    }
}

fn split_port(host: &str) -> (&str, &str) {
    let split = host.rsplit_once(':').filter(|_| !host.ends_with(']'));
    split.unwrap_or((host, ""))
}

fn split(text: &str, mark: char) -> (&str, Option<&str>) {
    (text.split_once(mark)).map_or((text, None), |(head, tail)| (head, Some(tail)))
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn password_leaves_the_address_and_is_found_again_from_what_is_shown() {
        for (typed, shown, password) in [
            ("pg://a:p%40w@h:1/d#t@3", "pg://a@h:1/d#t@3", "p@w"),
            ("pg://b:p@w@h/d", "pg://b@h/d", "p@w"),
            ("pg://c:p/w#?@h/d?limit=2", "pg://c@h/d?limit=2", "p/w#?"),
            ("pg://d:pw@/d?host=/run", "pg://d@/d?host=/run", "pw"),
            (
                "pg://[::1],h:2/e?password=pw#a@b",
                "pg://[::1],h:2/e#a@b",
                "pw",
            ),
        ] {
            assert_eq!(Address::parse(typed).unwrap().in_full(), shown);
            let again = Address::parse(shown).unwrap().page_after("x");
            assert_eq!(again.password().as_deref(), Some(password), "{typed}");
        }
        assert_eq!(Address::parse("pg://a@other/d").unwrap().password(), None);
    }
}
