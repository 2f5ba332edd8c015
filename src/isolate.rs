//! Runs work whose memory cannot be bounded from inside, such as a PDF parser, in a second
//! process of this executable. That process ends itself at a limit, and the run goes on.

use std::io::{self, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The first argument of a helper process. The second names its job.
pub const HELPER_FLAG: &str = "--internal-helper";
const MAX_ANSWER_MB: usize = 100;
const CHECKS_PER_SECOND: u32 = 200;
const OUT_OF_MEMORY: i32 = 70;
const OUT_OF_TIME: i32 = 71;

/// A kind of work, and the most that one request of it may take.
#[derive(Clone, Copy)]
pub struct Job {
    pub name: &'static str,
    pub megabytes: usize,
    pub seconds: u32,
}

/// A process that answers one request after another.
pub struct Isolated(Child, Job);

/// This executable as the helper for `job`, reading a pipe. Ctrl-C does not reach it, so it ends
/// when that pipe closes.
pub fn helper(job: &str) -> io::Result<Command> {
    // This name outlasts an upgrade that replaces the file.
    let mut command = Command::new(match cfg!(target_os = "linux") {
        true => "/proc/self/exe".into(),
        false => std::env::current_exe()?,
    });
    command.args([HELPER_FLAG, job]).stdin(Stdio::piped());
    command.stdout(Stdio::piped()).stderr(Stdio::null());
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    Ok(command)
}

impl Isolated {
    pub fn start(job: Job) -> Result<Self> {
        let child = helper(job.name).and_then(|mut command| command.spawn());
        Ok(Self(child.context("cannot start a second process")?, job))
    }

    /// Sends one request. The inner error is the job's; after the outer one, the process is gone.
    pub fn ask<T: DeserializeOwned>(&mut self, request: &[u8]) -> Result<Result<T, String>> {
        let Self(child, job) = self;
        let pipes = child.stdin.as_mut().zip(child.stdout.as_mut());
        let (input, output) = pipes.context("the second process has ended")?;
        if let Ok(answer) = write_frame(input, request).and_then(|()| read_frame(output)) {
            return Ok(serde_json::from_slice(&answer)?);
        }
        match child.wait()?.code() {
            Some(OUT_OF_MEMORY) => bail!("it takes more than {} MB of memory", job.megabytes),
            Some(OUT_OF_TIME) => bail!("it takes more than {} s", job.seconds),
            _ => bail!("its size, encoding or structure is not supported"),
        }
    }
}

impl Drop for Isolated {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}

/// The helper's side: answers each request with `work`, until there are no more.
pub fn serve<T: Serialize>(job: Job, work: impl Fn(&[u8]) -> Result<T>) -> Result<()> {
    /// How often the current request has been checked on, plus one; 0 between requests.
    static CHECKS: AtomicU32 = AtomicU32::new(0);
    let watchdog = std::thread::spawn(move || {
        loop {
            let count = |checks| (checks > 0).then_some(checks + 1);
            match CHECKS.fetch_update(Ordering::SeqCst, Ordering::SeqCst, count) {
                Err(_) => std::thread::park(),
                Ok(checks) if checks > job.seconds * CHECKS_PER_SECOND => {
                    std::process::exit(OUT_OF_TIME)
                }
                Ok(_) => std::thread::sleep(Duration::from_secs(1) / CHECKS_PER_SECOND),
            }
            let used = memory_stats::memory_stats().map_or(0, |memory| memory.physical_mem);
            if used >> 20 > job.megabytes {
                std::process::exit(OUT_OF_MEMORY);
            }
        }
    });
    while let Ok(request) = read_frame(&mut io::stdin()) {
        CHECKS.store(1, Ordering::SeqCst);
        watchdog.thread().unpark();
        let mut answer = encode(work(&request))?;
        if answer.len() >> 20 > MAX_ANSWER_MB {
            let error = anyhow!("it makes more than {MAX_ANSWER_MB} MB of text");
            answer = encode::<T>(Err(error))?;
        }
        CHECKS.store(0, Ordering::SeqCst);
        write_frame(&mut io::stdout(), &answer)?;
    }
    Ok(())
}

fn encode<T: Serialize>(answer: Result<T>) -> serde_json::Result<Vec<u8>> {
    serde_json::to_vec(&answer.map_err(|error| format!("{error:#}")))
}

fn write_frame(pipe: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    pipe.write_all(&(bytes.len() as u64).to_le_bytes())?;
    pipe.write_all(bytes)?;
    pipe.flush()
}

fn read_frame(pipe: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 8];
    pipe.read_exact(&mut length)?;
    let (length, mut bytes) = (u64::from_le_bytes(length), Vec::new());
    match pipe.take(length).read_to_end(&mut bytes)? as u64 == length {
        true => Ok(bytes),
        false => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}
