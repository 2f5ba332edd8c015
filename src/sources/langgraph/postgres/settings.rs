//! How to connect: the address, then libpq's variables, then its files and defaults.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use itertools::Itertools;
use tokio_postgres::Config;

use super::tls::{Mode, Tls};
use crate::file::{self, Limit};
use crate::sources::Address;

/// Each parameter with the variable that stands in for it.
const VARIABLES: [(&str, &str); 17] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
];
const DEFAULTS: [(&str, &str); 3] = [
    ("port", "5432"),
    ("application_name", "loopscope"),
    ("connect_timeout", "10"),
];
/// Where a local server may have its socket.
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];

type Parameters = BTreeMap<String, String>;

pub struct Settings {
    pub config: Config,
    pub tls: Tls,
    pub schema: Option<String>,
    /// The thread after which the page begins.
    pub after: Option<String>,
    /// The threads on the page.
    pub limit: Option<usize>,
}

impl Settings {
    /// An error is the rest of a sentence that starts with the address.
    pub fn of(address: &Address, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let mut parameters = parameters(address, &variable);
        let home = variable("HOME").map(PathBuf::from).unwrap_or_default();
        let mut file = |name: &str, usual: &str| {
            let usual = Some(home.join(usual)).filter(|path| path.is_absolute() && path.exists());
            parameters.remove(name).map(PathBuf::from).or(usual)
        };
        let passwords = file("passfile", ".pgpass");
        let roots = file("sslrootcert", ".postgresql/root.crt");
        let certificate = file("sslcert", ".postgresql/postgresql.crt");
        let key = file("sslkey", ".postgresql/postgresql.key");
        let mode = parameters.remove("sslmode").map(|mode| Mode::parse(&mode));
        let tls = Tls::new(mode.transpose()?, roots, certificate.zip(key));
        let [schema, after, limit] = ["schema", "after", "limit"].map(|it| parameters.remove(it));
        let limit = limit.map(|limit| {
            let limit = limit.parse().ok().filter(|limit| *limit > 0);
            limit.context("has a limit that is no count; write it like ?limit=200")
        });
        if !parameters.contains_key("password") {
            let user = parameters.get("user").cloned().or_else(|| variable("USER"));
            let saved = || saved_password(&passwords?, &parameters, &user?);
            parameters.extend(saved().map(|password| ("password".to_owned(), password)));
        }
        let mut config = config(&parameters)?;
        config.ssl_mode(tls.ssl_mode());
        Ok(Self {
            config,
            tls,
            schema,
            after,
            limit: limit.transpose()?,
        })
    }
}

fn parameters(address: &Address, variable: impl Fn(&str) -> Option<String>) -> Parameters {
    let (hosts, ports): (Vec<_>, Vec<_>) = address.hosts().unzip();
    let defaults = DEFAULTS.map(|(name, value)| (name, value.to_owned()));
    let variables =
        VARIABLES.map(|(name, spelling)| (name, variable(spelling).unwrap_or_default()));
    let typed = [
        ("host", hosts.join(",")),
        ("port", ports.join(",")),
        ("dbname", address.database()),
        ("user", address.user()),
        ("password", address.password().unwrap_or_default()),
    ];
    let mut parameters: Parameters = itertools::chain!(defaults, variables, typed)
        .map(|(name, value)| (name.to_owned(), value))
        .chain(address.parameters())
        .filter(|(_, value)| !value.is_empty())
        .collect();
    if !parameters.contains_key("host") {
        let socket = format!(".s.PGSQL.{}", parameters["port"]);
        let has_socket = |folder: &&str| Path::new(folder).join(&socket).exists();
        let folder = SOCKET_FOLDERS.into_iter().find(has_socket);
        let host = parameters.get("hostaddr").map(String::as_str).or(folder);
        parameters.insert("host".to_owned(), host.unwrap_or("localhost").to_owned());
    }
    parameters
}

fn config(parameters: &Parameters) -> Result<Config> {
    let pair = |(name, value): (&String, &String)| {
        let value = value.replace('\\', r"\\").replace('\'', r"\'");
        format!("{name}='{value}'")
    };
    let config = parameters.iter().map(pair).join(" ").parse::<Config>();
    config.map_err(|error| {
        let cause = error
            .source()
            .map_or(error.to_string(), |it| it.to_string());
        anyhow!("cannot be used: {cause}; write it like postgres://USER@HOST:5432/DATABASE")
    })
}

/// The password on the first line of `file` that fits: `HOST:PORT:DATABASE:USER:PASSWORD`.
fn saved_password(file: &Path, parameters: &Parameters, user: &str) -> Option<String> {
    // As libpq does, ignore a file that others can read.
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&file.metadata().ok()?) & 0o077 != 0 {
        return None;
    }
    let first = |name: &str| parameters.get(name)?.split(',').next();
    let host = first("host").filter(|host| !host.starts_with('/'));
    let database = first("dbname").unwrap_or(user);
    let wanted = [host.unwrap_or("localhost"), first("port")?, database, user];
    let text = String::from_utf8(file::read(file, Limit::Settings).ok()?).ok()?;
    text.lines().map(fields).find_map(|fields| {
        let fits = |(field, wanted): (&String, &str)| field == "*" || field == wanted;
        let password = fields.get(wanted.len())?;
        (fields.iter().zip(wanted).all(fits)).then(|| password.clone())
    })
}

/// Splits a line at each colon that no backslash escapes.
fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut chars) = (Vec::new(), String::new(), line.chars());
    while let Some(c) = chars.next() {
        match c {
            '\\' => field.extend(chars.next()),
            ':' => fields.push(std::mem::take(&mut field)),
            c => field.push(c),
        }
    }
    fields.push(field);
    fields
}

#[cfg(test)]
mod tests {
    use tokio_postgres::config::SslMode;

    use super::*;

    fn config_of(address: &str, variables: &[(&str, &str)]) -> Config {
        let variable = |name: &str| Some(variables.iter().find(|it| it.0 == name)?.1.to_owned());
        let address = Address::parse(address).unwrap();
        Settings::of(&address, variable).unwrap().config
    }

    #[test]
    fn address_wins_over_the_variables_which_fill_in_the_rest() {
        let variables = [
            ("PGUSER", "other"),
            ("PGPORT", "6000"),
            ("PGPASSWORD", r"it's \"),
            ("PGSSLMODE", "verify-full"),
        ];
        let config = config_of("postgres://me@db.example/a%20b", &variables);
        assert_eq!(config.get_user(), Some("me"));
        assert_eq!(config.get_dbname(), Some("a b"));
        assert_eq!(config.get_ports(), [6000]);
        assert_eq!(config.get_password(), Some(&br"it's \"[..]));
        assert_eq!(config.get_ssl_mode(), SslMode::Require);
    }

    #[test]
    fn password_file_gives_the_first_line_that_fits() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let lines = "other:*:*:*:no\ndb.example:5432:*:you:a\\:b\n*:*:*:*:late";
        std::fs::write(&file, lines).unwrap();
        let variables = [("PGPASSFILE", file.path().to_str().unwrap())];
        let config = config_of("postgres://you@db.example/app", &variables);
        assert_eq!(config.get_password(), Some(&b"a:b"[..]));
    }
}
