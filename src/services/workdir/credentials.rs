//! Tells the files that plainly hold credentials, which no model is shown.

use std::sync::LazyLock;

use globset::GlobSet;
use regex::Regex;

use crate::config::globs;
use crate::text::{pattern, secrets};

/// In such a file, any value under a secret's name is real. In code, a short one is a test's.
const DATA_EXTENSIONS: &str = "json yaml yml toml ini cfg conf config properties xml txt csv plist";
const NAMES: &str = ".env .env.* *.env .envrc *netrc .npmrc .pypirc *pgpass *htpasswd .git-credentials \
                     *.pem *.key *.p8 *.ppk *.keystore *.tfvars *.tfstate id_rsa* id_dsa* id_ecdsa* \
                     id_ed25519* kubeconfig*";

/// Whether a file's path says that it is for credentials. `credentials.py` only handles them.
pub fn is_for_credentials(path: &str) -> bool {
    static FILES: LazyLock<GlobSet> = LazyLock::new(|| {
        globs(&Vec::from_iter(NAMES.split(' ').map(String::from))).unwrap_or_default()
    });
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)(?:^|[/._ -])(?:credentials?|creds|secrets?|passwords?|api[_-]?keys?|service[_-]?account(?:[_-]?key)?|token|cookies)(?:$|[/._ -])|密钥|密码",
        )
    });
    let name = path.rsplit('/').next().unwrap_or(path);
    FILES.is_match(name) || (is_data(name) && WORDS.is_match(path))
}

fn is_data(name: &str) -> bool {
    let extension = name
        .rsplit_once('.')
        .map(|(_, extension)| extension.to_lowercase());
    extension.is_none_or(|found| DATA_EXTENSIONS.split(' ').any(|known| known == found))
}

pub fn holds_credentials(path: &str, text: &str) -> bool {
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| pattern(r"://[^\s/:@]*:([^\s/@$\{]+)@"));
    let is_data = is_data(path.rsplit('/').next().unwrap_or(path));
    let is_secret = |(name, value, is_quoted): (&str, &str, bool)| {
        let is_placeholder = value.starts_with(['$', '{', '<', '%', '^', '~']);
        secrets::is_name(name)
            && !is_placeholder
            && match is_data {
                true => value.len() >= 6 && value.contains(char::is_alphabetic),
                false => is_quoted && is_random(value, 16),
            }
    };
    is_for_credentials(path)
        || secrets::has_key(text)
        || ADDRESS
            .captures_iter(text)
            .any(|found| is_random(&found[1], 8))
        || assignments(text).any(is_secret)
}

/// The values in a file of credentials that a test must not print for a model to read.
pub fn secrets_in(text: &str) -> impl Iterator<Item = &str> {
    let assigned =
        assignments(text).filter(|(name, value, _)| secrets::is_name(name) || is_random(value, 12));
    let alone = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.contains([' ', ':', '"']) && is_random(line, 16));
    assigned.map(|(_, value, _)| value).chain(alone)
}

/// Each name, its value, and whether that is in quotes.
fn assignments(text: &str) -> impl Iterator<Item = (&str, &str, bool)> {
    static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"([\w.-]+)["']?[ \t]*(?:: *str *=|:=|=>|[:=>])[ \t]*(["']?)([^\s"',;<]+)"#)
    });
    ASSIGNMENT.captures_iter(text).map(|found| {
        let (_, [name, quote, value]) = found.extract();
        (name, value, !quote.is_empty())
    })
}

fn is_random(value: &str, least_bytes: usize) -> bool {
    value.len() >= least_bytes
        && value.contains(|c: char| c.is_ascii_digit())
        && value.contains(|c: char| c.is_ascii_alphabetic())
}
