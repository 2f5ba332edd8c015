//! Cuts a stream of server-sent events into the data of each.

use itertools::Itertools;

/// Takes time in proportion to the stream, however small its pieces are.
#[derive(Default)]
pub struct Decoder {
    /// The event that has begun, without carriage returns.
    held: Vec<u8>,
}

impl Decoder {
    /// The data of each event that `piece` completes.
    pub fn push(&mut self, piece: &[u8]) -> Vec<String> {
        let from = self.held.len().saturating_sub(1);
        self.held
            .extend(piece.iter().filter(|byte| **byte != b'\r'));
        let Some(end) = self.held[from..]
            .windows(2)
            .rposition(|pair| pair == b"\n\n")
        else {
            return Vec::new();
        };
        let whole: Vec<u8> = self.held.drain(..from + end + 2).collect();
        let events = String::from_utf8_lossy(&whole);
        events.split("\n\n").filter_map(data).collect()
    }

    pub fn held_bytes(&self) -> usize {
        self.held.len()
    }

    /// A last event that no empty line follows. Half an event is dropped, so that the reply lacks
    /// its end and is known as broken by that.
    pub fn finish(&self) -> Option<String> {
        let is_whole = |data: &String| serde_json::from_str::<serde::de::IgnoredAny>(data).is_ok();
        data(&String::from_utf8_lossy(&self.held)).filter(is_whole)
    }
}

/// Absent for a comment, and for the events that only keep a connection open.
fn data(event: &str) -> Option<String> {
    let values = |name| {
        let lines = event.trim_start_matches('\u{feff}').lines();
        lines.filter_map(move |line| Some(line.strip_prefix(name)?.trim()))
    };
    let data = values("data:").join(" ");
    (!data.trim().is_empty() && !values("event:").contains(&"keepalive")).then_some(data)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_the_same_wherever_the_stream_is_cut() {
        let stream = ": hi\r\n\r\nevent: a\r\ndata: [1,\r\ndata: \"潮\"]\r\n\r\nevent: keepalive\n\
                      data: x\n\ndata:\n\ndata:2";
        for size in 1..stream.len() {
            let mut decoder = Decoder::default();
            let pieces = stream.as_bytes().chunks(size);
            let mut events = pieces.flat_map(|piece| decoder.push(piece)).collect_vec();
            events.extend(decoder.finish());
            assert_eq!(events, ["[1, \"潮\"]", "2"]);
        }
    }
}
