//! The jobs for which loopscope starts itself a second time. They are not for users.

use anyhow::{Result, bail};

use crate::isolate::HELPER_FLAG;
use crate::loops::template;
use crate::record::state_backup;
use crate::services::pdf;

/// Does the job that the arguments name. `None` if this process is no helper.
pub fn run() -> Option<Result<()>> {
    let mut arguments = std::env::args_os().skip(1);
    arguments.next().filter(|first| first == HELPER_FLAG)?;
    Some(serve(&arguments.next()?.to_string_lossy()))
}

fn serve(job: &str) -> Result<()> {
    match job {
        _ if job == pdf::JOB.name => pdf::serve(),
        _ if job == template::JOB.name => template::serve(),
        state_backup::JOB => state_backup::serve(),
        _ => bail!("there is no job {job}"),
    }
}
