//! The reply's text as it grows, watched for stop strings.

use std::ops::ControlFlow;

pub struct Transcript<'a> {
    stops: Vec<&'a str>,
    text: String,
    /// No stop string can begin before this byte.
    settled: usize,
    taken: usize,
}

impl<'a> Transcript<'a> {
    pub fn new(start: &str, stops: &'a [String]) -> Self {
        let stops = stops.iter().map(String::as_str).filter(|stop| !stop.is_empty()).collect();
        Self { stops, text: start.to_owned(), settled: start.len(), taken: 0 }
    }

    /// Adds a piece. If that completes a stop string, cuts the text before it and breaks.
    pub fn push(&mut self, piece: &str) -> ControlFlow<()> {
        self.text.push_str(piece);
        let open = &self.text[self.settled..];
        if let Some(at) = self.stops.iter().filter_map(|stop| open.find(stop)).min() {
            self.text.truncate(self.settled + at);
            return ControlFlow::Break(());
        }
        let may_become_stop = |at: &usize| self.stops.iter().any(|stop| stop.starts_with(&open[*at..]));
        self.settled += open.char_indices().map(|(at, _)| at).find(may_become_stop).unwrap_or(open.len());
        ControlFlow::Continue(())
    }

    /// The new text that is sure to stay in the reply.
    pub fn take_settled(&mut self) -> &str {
        &self.text[std::mem::replace(&mut self.taken, self.settled)..self.settled]
    }

    /// What was held back, now that no more is coming.
    pub fn take_rest(&mut self) -> &str {
        self.settled = self.text.len();
        self.take_settled()
    }

    pub fn into_text(self) -> String {
        self.text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shown_text_ends_at_the_stop_however_it_is_split() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut word = |longest| -> String {
            (0..random.usize(..=longest)).map(|_| ['a', 'é', '`'][random.usize(..3)]).collect()
        };
        for _ in 0..2000 {
            let (start, stops, pieces) = (word(2), [word(4)], [word(3), word(3), word(3), word(3)]);
            let mut transcript = Transcript::new(&start, &stops);
            let mut shown = String::new();
            for piece in &pieces {
                if transcript.push(piece).is_break() {
                    break;
                }
                shown += transcript.take_settled();
            }
            shown += transcript.take_rest();

            let written = pieces.concat();
            let end = written.find(&stops[0]).filter(|_| !stops[0].is_empty()).unwrap_or(written.len());
            assert_eq!(shown, start + &written[..end]);
            assert_eq!(shown, transcript.into_text());
        }
    }
}
