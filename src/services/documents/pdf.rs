//! The text of a PDF. The parser unpacks streams with no limit, so it runs in a process of its own.

use anyhow::{Result, anyhow, bail};

use super::{Block, plain};
use crate::isolate::{self, Isolated, Job};

pub const JOB: Job = Job {
    name: "pdf",
    megabytes: 768,
    seconds: 120,
};

pub(super) fn blocks(bytes: &[u8]) -> Result<Vec<Block>> {
    let text = Isolated::start(JOB)?.ask::<String>(bytes);
    let text = text.and_then(|text| text.map_err(anyhow::Error::msg));
    let blocks = plain::blocks(&text.map_err(|why| anyhow!("cannot read this PDF: {why}"))?);
    if blocks.is_empty() {
        bail!("this PDF holds no text; if it is a scan, run OCR on it");
    }
    Ok(blocks)
}

/// The helper process's side.
pub fn serve() -> Result<()> {
    isolate::serve(JOB, |bytes| Ok(pdf_extract::extract_text_from_mem(bytes)?))
}
