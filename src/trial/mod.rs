//! What tuning does beyond arithmetic: judging again, and taking the values into use.

mod judges;
mod rejudge;
mod save;
mod second_opinion;

pub use judges::{judge_call, replacements};
pub use rejudge::{JudgeOptions, Rejudged, Rejudging, quote, rejudge};
pub use save::{Saving, as_code};
pub use second_opinion::{Claim, SecondOpinion};

use anyhow::{Context, Result, ensure};

use crate::compare::Tuning;
use crate::config::{Layers, Role, Settings};
use crate::run::Status;
use crate::sources::Followed;
use crate::store::RunFolder;

fn tuned(settings: &Settings, tuning: &Tuning) -> Result<Settings> {
    let mut whole = serde_json::to_value(settings)?;
    json_patch::merge(&mut whole, &tuning.patch());
    Layers::reread(whole, settings)
}

/// Whether it is a run of ours that a model judged.
pub fn has_judge_model(followed: &Followed) -> bool {
    followed
        .history()
        .is_some_and(|history| history.settings.models.get(Role::Judge).is_some())
}

/// Fails where the run's own loop would refuse `tuning`.
pub fn check(followed: &Followed, tuning: &Tuning) -> Result<()> {
    let history = followed.history();
    history.map_or(Ok(()), |history| tuned(&history.settings, tuning).map(drop))
}

/// Has a running loop take `tuning` from its next round on, whichever process is running it.
pub fn apply(followed: &Followed, tuning: &Tuning) -> Result<()> {
    let (run, path) = (followed.run(), followed.run().path.display());
    let history = followed
        .history()
        .context("only loopscope's own loop takes new values as it runs; put them in your code")?;
    ensure!(
        !tuning.is_empty(),
        "there is nothing to apply; change a value first"
    );
    let folder = RunFolder::at(&run.path).filter(|_| run.status == Status::Running);
    let folder = folder.with_context(|| {
        format!("{path} is not running; `loopscope resume --set` changes a run that has stopped")
    })?;
    tuned(&history.settings, tuning)?;
    folder.request_changes(&tuning.patch())
}
