//! Real LangGraph writing to a real PostgreSQL, whose programs are in `LOOPSCOPE_TEST_POSTGRES`.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::python::python;
use crate::sandbox::{Output, Sandbox, each, repository};
use crate::terminal::Terminal;

const NOBODY: u32 = 65534;
const PASSWORD: &str = "s3cr@t/tide";
/// `reader` needs a password and TLS, and may only read.
const ACCESS: &str =
    "host all admin 127.0.0.1/32 trust\nhostssl all reader 127.0.0.1/32 scram-sha-256";

struct Server {
    folder: TempDir,
    port: u16,
}

impl Server {
    fn start() -> Self {
        let server = Self {
            folder: TempDir::new().unwrap(),
            port: free_port(),
        };
        fs::set_permissions(&server.folder, Permissions::from_mode(0o777)).unwrap();
        server.run("initdb", "-D data -U admin -E UTF8 --no-locale --no-sync");
        let new_key = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1";
        for rest in [
            "-subj /CN=other -keyout other.key -out other.crt",
            "-subj /CN=root -keyout root.key -out root.crt",
            "-subj /CN=db -keyout data/server.key -out data/server.crt -CA root.crt \
             -CAkey root.key -addext basicConstraints=CA:FALSE \
             -addext subjectAltName=DNS:db.invalid",
        ] {
            let arguments = format!("{new_key} {rest}");
            Output::of(server.command("openssl").args(arguments.split(' '))).exits(0);
        }
        let settings = format!(
            "port = {}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\nfsync = off\n\
             ssl = on\nlog_statement = all",
            server.port
        );
        fs::write(server.file("data/postgresql.auto.conf"), settings).unwrap();
        fs::write(server.file("data/pg_hba.conf"), ACCESS).unwrap();
        server.control("start");
        server
    }

    /// PostgreSQL refuses to run as root.
    fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.folder);
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn program(&self, name: &str) -> Command {
        let folder = std::env::var("LOOPSCOPE_TEST_POSTGRES").expect("set it, as .ci/run does");
        self.command(Path::new(&folder).join(name))
    }

    fn run(&self, program: &str, arguments: &str) {
        Output::of(self.program(program).args(arguments.split(' '))).exits(0);
    }

    fn control(&self, action: &str) {
        self.run("pg_ctl", &format!("-D data -l log -w {action}"));
    }

    fn sql(&self, statements: &str) {
        Output::of(
            self.program("psql")
                .args(["-X", &self.address(), "-c", statements]),
        )
        .exits(0);
    }

    fn file(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    fn address(&self) -> String {
        format!("postgres://admin@127.0.0.1:{}/postgres", self.port)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let mut stop = self.program("pg_ctl");
        drop(
            stop.args(["-D", "data", "-m", "immediate", "stop"])
                .output(),
        );
    }
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}

pub fn ferry(arguments: &[&str]) -> Command {
    let mut command = Command::new(python());
    command.arg(repository("tests/fixtures/programs/ferry.py"));
    command.args(arguments);
    command
}

fn show(path: &str) -> Output {
    Sandbox::new().with(&["show", path], &[])
}

/// The runs, without what tells where they are kept.
fn runs(path: &str) -> Value {
    let mut runs = show(path).exits(0).json()["runs"].take();
    for run in runs.as_array_mut().unwrap() {
        (run["id"], run["path"], run["parent"]["id"]) = Default::default();
    }
    runs
}

fn scores(path: &str) -> Value {
    each(&show(path).exits(0).run()["rounds"], "score").into()
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_POSTGRES and LOOPSCOPE_TEST_PYTHON"]
fn threads_read_as_they_do_from_sqlite_in_pages_and_in_the_servers_tables() {
    let (server, sandbox) = (Server::start(), Sandbox::new());
    let (address, file) = (server.address(), server.file("saved.sqlite"));
    show(&address).exits(2).says("has no tables of LangGraph's");
    for database in [&address, &file] {
        Output::of(&mut ferry(&["save", database])).exits(0);
    }
    File::create(server.file("log")).unwrap();
    assert_eq!(runs(&address).as_array().unwrap().len(), 7);
    for name in ["", "#forked/fork-1", "#nested/improve-1", "#plain@2"] {
        assert_eq!(
            runs(&format!("{address}{name}")),
            runs(&format!("{file}{name}"))
        );
    }
    let log = fs::read_to_string(server.file("log")).unwrap();
    assert_eq!(
        log.matches("BEGIN READ ONLY").count(),
        log.matches("LOG:  execute").count()
    );
    show(&format!("{address}#gone"))
        .exits(2)
        .says("has no thread `gone`");
    let rounds = [1, 2].map(|round| format!("{address}#plain@{round}"));
    sandbox
        .loopscope(&["diff", &rounds[0], &rounds[1]])
        .exits(1);

    show(&format!("{address}?limit=1"))
        .exits(0)
        .says("?limit=1&after=failed'");
    let page = runs(&format!("{address}?limit=1&after=nested"));
    assert_eq!(each(&page, "name"), ["plain"]);
    let mut list = Terminal::start(&sandbox, &[&format!("{address}?limit=1")]);
    list.see("List more threads").press("j\r").see("Runs 7");

    // LangGraph Server's ids are UUIDs, and its writes may have no path.
    for table in ["checkpoints", "checkpoint_blobs", "checkpoint_writes"] {
        server.sql(&format!(
            "ALTER TABLE {table} ALTER thread_id TYPE uuid USING md5(thread_id)::uuid"
        ));
    }
    server.sql(
        "ALTER TABLE checkpoints DROP type, ADD run_id uuid,
           ALTER checkpoint_id TYPE uuid USING checkpoint_id::uuid,
           ALTER parent_checkpoint_id TYPE uuid USING parent_checkpoint_id::uuid;
         ALTER TABLE checkpoint_writes DROP task_path, ALTER task_id TYPE uuid USING task_id::uuid,
           ALTER checkpoint_id TYPE uuid USING checkpoint_id::uuid",
    );
    let served = runs(&address);
    assert_eq!(each(&served, "rounds"), each(&runs(&file), "rounds"));
    let first = served[0]["name"].as_str().unwrap();
    assert_eq!(
        scores(&format!("{address}#{first}")),
        json!([40.0, 70.0, 90.0])
    );
    show(&format!("{address}#plain"))
        .exits(2)
        .says("has no thread `plain`");

    server.sql("ALTER TABLE checkpoints DROP checkpoint_id, DROP parent_checkpoint_id");
    show(&address).exits(2).says("has no history");
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_POSTGRES and LOOPSCOPE_TEST_PYTHON"]
fn thread_is_followed_while_it_is_written_and_after_a_lost_connection() {
    let (server, sandbox) = (Server::start(), Sandbox::new());
    let thread = format!("{}#live", server.address());
    let mut graph = ferry(&["step", &server.address()])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let mut judge = graph.stdin.take().unwrap();
    while show(&thread).code != 0 {
        assert!(graph.try_wait().unwrap().is_none());
    }
    let mut terminal = Terminal::start(&sandbox, &[&thread]);
    terminal.see("unfinished · round 1");
    writeln!(judge).unwrap();
    terminal.see("unfinished · round 2");

    server.sql(
        "ALTER TABLE checkpoints RENAME TO away; SELECT pg_terminate_backend(pid) FROM \
         pg_stat_activity WHERE application_name = 'loopscope'",
    );
    terminal.see("trying again").see("1 warning");
    server.sql("ALTER TABLE away RENAME TO checkpoints");
    terminal.see("Connected again");
    writeln!(judge, "\n").unwrap();
    terminal.see("finished · round 3").see("Score 90");
    assert!(graph.wait().unwrap().success());

    server.control("stop");
    terminal
        .see("trying again")
        .press("i")
        .see("does not answer");
    server.control("start");
    terminal.see("Connected again");
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_POSTGRES and LOOPSCOPE_TEST_NODE_MODULES"]
fn javascripts_saver_is_read_in_its_schema_over_tls_with_a_password_that_never_shows() {
    let (server, mut sandbox) = (Server::start(), Sandbox::new());
    let mut node = Command::new("node");
    node.env(
        "NODE_PATH",
        std::env::var("LOOPSCOPE_TEST_NODE_MODULES").unwrap(),
    );
    node.args([
        repository("tests/fixtures/programs/ferry.cjs"),
        server.address(),
    ]);
    Output::of(&mut node).exits(0);
    let run = show(&server.address()).exits(0).run();
    assert_eq!(each(&run["rounds"], "score"), [40.0, 70.0, 90.0]);
    assert!(
        run["rounds"][1]["report"]
            .to_string()
            .contains("2 crossings")
    );
    assert_eq!(
        (&run["status"], &run["warnings"]),
        (&json!("finished"), &json!([]))
    );
    show(&format!("{}?schema=other", server.address()))
        .exits(2)
        .says("schemas: agents;");

    server.sql(&format!("CREATE ROLE reader LOGIN PASSWORD '{PASSWORD}'"));
    let address = server.address().replace("admin", "reader");
    show(&address).exits(2).says("asks for a password");
    let typed = address.replace("reader", "reader:s3cr%40t%2Ftide");
    show(&typed).exits(2).says("grant this user USAGE");
    server.sql("GRANT pg_read_all_data TO reader");
    for command in [
        &["show", "--json"][..],
        &["doctor"],
        &["export", "--format", "otlp"],
    ] {
        let output = sandbox.loopscope(&[command, &[&typed]].concat());
        assert!(
            output.code < 2 && !format!("{output:?}").contains("s3cr"),
            "{output:?}"
        );
    }
    // The list opens a run by its path, which has no password.
    let mut terminal = Terminal::start(&sandbox, &[&typed]);
    terminal.see("Score 90").press("7").see("◆ open");

    sandbox.env.push(("PGPASSWORD", PASSWORD.to_owned()));
    let [root, other] = ["root.crt", "other.crt"].map(|name| server.file(name));
    for (host, query, says) in [
        ("127.0.0.1", "sslmode=require", ""),
        ("127.0.0.1", "sslmode=disable", "check the user and sslmode"),
        (
            "127.0.0.1",
            &format!("sslmode=verify-ca&sslrootcert={root}"),
            "",
        ),
        (
            "127.0.0.1",
            &format!("sslmode=require&sslrootcert={other}"),
            "over TLS",
        ),
        (
            "127.0.0.1",
            &format!("sslmode=verify-full&sslrootcert={root}"),
            "over TLS",
        ),
        (
            "db.invalid",
            &format!("sslmode=verify-full&sslrootcert={root}"),
            "",
        ),
        ("db.invalid", "sslmode=verify-full", "TLS"),
    ] {
        let address = address.replace("127.0.0.1", host);
        let shown = sandbox.loopscope(&["show", &format!("{address}?hostaddr=127.0.0.1&{query}")]);
        shown.exits(if says.is_empty() { 0 } else { 2 }).says(says);
    }
}

#[test]
fn address_that_leads_nowhere_says_why_without_its_password() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = silent.local_addr().unwrap().port();
    for (port, query, says) in [
        (free_port(), "", "does not answer"),
        (silent, "?connect_timeout=1", "gave no answer in 1 s"),
        (silent, "?sslmode=maybe", "choose from disable"),
        (silent, "?limit=0", "limit that is no count"),
        (silent, "?colour=red", "unknown option `colour`"),
    ] {
        let address = format!("postgres://me:s3cr/#tide@127.0.0.1:{port}/app{query}#t@2");
        let output = show(&address).exits(2).says(says);
        assert!(
            !output.stderr.contains("tide") && !output.stderr.contains("s3cr"),
            "{output:?}"
        );
    }
}
