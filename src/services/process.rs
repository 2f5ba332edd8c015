//! A child process that takes its own children with it when it is ended.

use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

/// A process that it left behind may keep its pipes open for ever.
const LAST_OUTPUT: Duration = Duration::from_millis(500);

/// Dropping it before it has exited ends it.
pub struct Process {
    child: Child,
    has_group: bool,
}

/// What it takes to end a process from another one.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Handle {
    id: u32,
    has_group: bool,
}

impl Process {
    /// It has one only until it has been waited for, so the id cannot be another's by now.
    pub fn handle(&self) -> Option<Handle> {
        let (id, has_group) = (self.child.id()?, self.has_group);
        Some(Handle { id, has_group })
    }

    /// One that `reads_terminal` must stay in our process group, so only it can be ended.
    pub fn spawn(command: &mut Command, reads_terminal: bool) -> io::Result<Self> {
        #[cfg(unix)]
        if !reads_terminal {
            command.process_group(0);
        }
        let piped = std::process::Stdio::piped;
        let child = command
            .stdout(piped())
            .stderr(piped())
            .kill_on_drop(true)
            .spawn()?;
        Ok(Self {
            child,
            has_group: !reads_terminal,
        })
    }

    /// Gives it `input` if its stdin is a pipe. `hear` gets its output, and whether that is stderr.
    pub async fn run(mut self, input: &[u8], hear: impl Fn(&[u8], bool)) -> io::Result<ExitStatus> {
        let (stdin, stdout, stderr) = (
            self.child.stdin.take(),
            self.child.stdout.take(),
            self.child.stderr.take(),
        );
        // A command that does not read its input fails in a way of its own.
        let write = async move { stdin?.write_all(input).await.ok() };
        let pipes = async {
            tokio::join!(
                write,
                listen(stdout, false, &hear),
                listen(stderr, true, &hear)
            )
        };
        let mut pipes = std::pin::pin!(pipes);
        tokio::select! {
            _ = &mut pipes => self.child.wait().await,
            status = self.child.wait() => {
                drop(tokio::time::timeout(LAST_OUTPUT, pipes).await);
                status
            }
        }
    }
}

/// `line` as the platform's shell reads it.
#[cfg(not(windows))]
pub fn shell(line: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", line]);
    command
}

/// `cmd` does not understand the quoting of an ordinary argument.
#[cfg(windows)]
pub fn shell(line: &str) -> Command {
    let mut command = Command::new("cmd");
    command.args(["/S", "/C"]).raw_arg(format!("\"{line}\""));
    command
}

async fn listen(pipe: Option<impl AsyncRead + Unpin>, is_error: bool, hear: impl Fn(&[u8], bool)) {
    let Some(mut pipe) = pipe else { return };
    let mut buffer = [0; 8192];
    while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
        hear(&buffer[..length], is_error);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.handle().inspect(Handle::end);
    }
}

impl Handle {
    #[cfg(unix)]
    pub fn end(&self) {
        use rustix::process::{Pid, Signal, kill_process, kill_process_group};
        let kill = if self.has_group {
            kill_process_group
        } else {
            kill_process
        };
        if let Some(id) = self.id.try_into().ok().and_then(Pid::from_raw) {
            _ = kill(id, Signal::KILL);
        }
    }

    #[cfg(windows)]
    pub fn end(&self) {
        let arguments = ["/T", "/F", "/PID", &self.id.to_string()];
        _ = std::process::Command::new("taskkill")
            .args(arguments)
            .output();
    }
}
