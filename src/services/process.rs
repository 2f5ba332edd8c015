//! A child process that takes its own children with it when it is ended.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

/// How long output is read after the exit. A process left behind may keep the pipes open for ever.
const LAST_OUTPUT: Duration = Duration::from_millis(500);

/// A running command, which is ended if it is dropped before it has exited.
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
    /// The handle; none once the process has been waited for, since its id may then be reused.
    pub fn handle(&self) -> Option<Handle> {
        let (id, has_group) = (self.child.id()?, self.has_group);
        Some(Handle { id, has_group })
    }

    /// Starts `command` in a new process group. One that `reads_terminal` must stay in this
    /// group, so its children cannot be ended with it.
    pub fn spawn(command: &mut Command, reads_terminal: bool) -> io::Result<Self> {
        #[cfg(unix)]
        if !reads_terminal {
            command.process_group(0);
        }
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let child = command.kill_on_drop(true).spawn()?;
        let has_group = !reads_terminal;
        Ok(Self { child, has_group })
    }

    /// As [`Self::run`], but once `stop` resolves it is asked to end, and then takes its children
    /// with it.
    pub async fn run_until(
        self,
        input: &[u8],
        hear: impl Fn(&[u8], bool),
        stop: impl Future,
    ) -> io::Result<ExitStatus> {
        let (handle, mut running) = (self.handle(), std::pin::pin!(self.run(input, hear)));
        tokio::select! {
            biased;
            status = &mut running => status,
            _ = stop => {
                handle.iter().for_each(Handle::ask_to_end);
                let status = running.await;
                handle.filter(|handle| handle.has_group).inspect(Handle::end);
                status
            }
        }
    }

    /// Gives it `input` if its stdin is a pipe. `hear` gets its output, and whether that is stderr.
    pub async fn run(mut self, input: &[u8], hear: impl Fn(&[u8], bool)) -> io::Result<ExitStatus> {
        let stdin = self.child.stdin.take();
        // A command that does not read its input reports that failure itself.
        let write = async move { stdin?.write_all(input).await.ok() };
        let stdout = listen(self.child.stdout.take(), false, &hear);
        let stderr = listen(self.child.stderr.take(), true, &hear);
        let mut pipes = std::pin::pin!(async { tokio::join!(write, stdout, stderr) });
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

/// `line` as `cmd` reads it, which does not understand the quoting of an ordinary argument.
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
        self.signal(rustix::process::Signal::KILL);
    }

    #[cfg(unix)]
    fn ask_to_end(&self) {
        self.signal(rustix::process::Signal::TERM);
    }

    #[cfg(unix)]
    fn signal(&self, signal: rustix::process::Signal) {
        use rustix::process::{Pid, kill_process, kill_process_group};
        _ = match self.id.try_into().ok().and_then(Pid::from_raw) {
            Some(id) if self.has_group => kill_process_group(id, signal),
            Some(id) => kill_process(id, signal),
            None => return,
        };
    }

    /// Windows has no such signal for a console program.
    #[cfg(windows)]
    fn ask_to_end(&self) {}

    #[cfg(windows)]
    pub fn end(&self) {
        let mut kill = std::process::Command::new("taskkill");
        kill.args(["/T", "/F", "/PID", &self.id.to_string()]);
        _ = kill.output();
    }
}
