//! Finds the files that plainly hold credentials, which no model is shown.

use std::sync::LazyLock;

use globset::GlobSet;
use itertools::Itertools;
use regex::Regex;

use crate::config::globs;
use crate::text::{pattern, secrets};

/// Files of data, in which a short password is real. In code, it is a test's.
const DATA_EXTENSIONS: &str = "json yaml yml toml ini cfg conf config properties xml txt csv plist \
                               sh bash zsh bat ps1";
const NAMES: &str = ".env .env.* *.env .envrc *netrc .npmrc .pypirc *pgpass *htpasswd \
    .git-credentials *.pem *.key *.p8 *.ppk *.keystore *.tfvars *.tfstate id_rsa* id_dsa* \
    id_ecdsa* id_ed25519* kubeconfig*";
/// Fewest bytes of a secret in a file of data, and in code.
const MIN_IN_DATA: usize = 6;
const MIN_IN_CODE: usize = 12;

/// Whether a file's path says that it is for credentials. `credentials.py` only handles them.
fn is_for_credentials(path: &str) -> bool {
    static FILES: LazyLock<GlobSet> = LazyLock::new(|| {
        globs(&Vec::from_iter(NAMES.split(' ').map(String::from))).unwrap_or_default()
    });
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)(?:^|[/._ -])(?:credentials?|creds|secrets|client_secret|passwords|api[_-]?keys?|service[_-]?account|cookies)(?:$|[/._ -])|(?:^|[/._-])(?:secret|password|token)(?:$|\.)|密钥|密码",
        )
    });
    let name = path.rsplit('/').next().unwrap_or(path);
    FILES.is_match(name) || (is_data(path) && !name.ends_with("sh") && WORDS.is_match(path))
}

fn is_data(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let extension = name.rsplit_once('.').map(|(_, end)| end.to_lowercase());
    extension.is_none_or(|extension| DATA_EXTENSIONS.split(' ').contains(&&*extension))
}

pub fn holds_credentials(path: &str, text: &str) -> bool {
    is_for_credentials(path) || secrets::has_key(text) || named_secrets(path, text).next().is_some()
}

/// The values in a file that the model may not see, which a test must not print for it either.
pub fn secrets_in<'a>(path: &str, text: &'a str) -> Vec<&'a str> {
    let is_separator = |c: char| c.is_whitespace() || "\"'`=:,;()[]{}<>@".contains(c);
    let is_secret_file = is_for_credentials(path);
    let looks_like_key = |word: &str| has_both_cases(word) && !word.contains(['/', '.', '_']);
    let is_key =
        |word: &&str| is_random(word, MIN_IN_CODE) && (is_secret_file || looks_like_key(word));
    let words = text.split(is_separator).filter(is_key);
    named_secrets(path, text).chain(words).collect()
}

/// The values that follow the name of a secret, or stand as the password of an address.
fn named_secrets<'a>(path: &str, text: &'a str) -> impl Iterator<Item = &'a str> {
    static NAMED: LazyLock<Regex> = LazyLock::new(|| {
        let name = format!(r"(?i:{}|token|[_.-]pass|pwd)", secrets::NAMES);
        let assigns = r"(?::[ \t]*\w+[ \t]*=|:=|=>|[:=,> \t])";
        pattern(&format!(
            r#"{name}["']?\]?[ \t]*{assigns}[ \t]*(?<quote>["'`])?(?:Bearer |Basic )?(?<value>[^\s"'`<]+)"#
        ))
    });
    static IN_ADDRESS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"://[^\s/:@]*:(?<value>[^\s/@]+)@(?<host>[\w.-]+)"));
    let is_data = is_data(path);
    let named = NAMED.captures_iter(text).filter_map(move |found| {
        let value = found.name("value")?.as_str();
        if is_data {
            return is_random(value, MIN_IN_DATA).then_some(value);
        }
        let is_long = has_both_cases(value) || value.len() >= MIN_IN_CODE + 4;
        (found.name("quote").is_some() && is_random(value, MIN_IN_CODE) && is_long).then_some(value)
    });
    let in_addresses = IN_ADDRESS.captures_iter(text).filter_map(|found| {
        let is_local = ["localhost", "127.0.0.1"].contains(&&found["host"]);
        Some(found.name("value")?.as_str()).filter(|value| !is_local && is_random(value, 8))
    });
    named.chain(in_addresses)
}

/// Whether it has letters and digits, and is no placeholder, path, selector or example.
fn is_random(value: &str, least_bytes: usize) -> bool {
    value.len() >= least_bytes
        && value.contains(|c: char| c.is_ascii_digit())
        && value.contains(|c: char| c.is_ascii_alphabetic())
        && !value.starts_with(['$', '{', '%', '^', '~', '#', '.', '/'])
        && !value.contains("EXAMPLE")
}

fn has_both_cases(value: &str) -> bool {
    value.contains(char::is_uppercase) && value.contains(char::is_lowercase)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_is_told_from_talk_of_one() {
        let secret = |path, text| assert!(holds_credentials(path, text), "{text}");
        secret("a.py", r#"client = Zhipu(api_key="3f9a1c7e5b2d4086.AbCd")"#);
        let header = r#"{"Authorization": "Bearer 9c8b7a6d5e4f3a2b1c0d"}"#;
        secret("a.js", header);
        secret("a.php", "define('DB_PASSWORD', 'Zq7hunterXy95');");
        secret("a.py", r#"os.getenv("DB_PASS", "Tr0ub4dor&3x")"#);
        secret("env.sh", "export AWS_SECRET_ACCESS_KEY=made0up0made0up");
        secret("Dockerfile", "ENV DB_PASSWORD Zq7hunter");

        let harmless = |path, text| assert!(!holds_credentials(path, text), "{text}");
        harmless("de.json", r#"{"password": "Passwort"}"#);
        harmless("a.css", ".sk-fading-circle-container-large-1234567890 {}");
        harmless("a.js", r##"const password = "#login-password2""##);
        let examples = "'postgres://user:password123@localhost', 'AKIAIOSFODNN7EXAMPLE'";
        harmless("a.py", examples);
        harmless("secret_santa.txt", "alice");
    }
}
