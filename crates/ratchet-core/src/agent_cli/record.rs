//! Follows the file in which a CLI records its conversation.
//!
//! Codex and Gemini CLI print their usage only at the end, too late to hold a budget, but write it
//! there as they go. The formats are internal, so nothing in them is required.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use serde_json::Value;

use super::home::Home;
use super::{Cli, Transcript, codex, gemini};

const LONGEST_LINE: u64 = 1 << 20;

pub(super) struct Record {
    cli: Cli,
    folder: PathBuf,
    file: Option<BufReader<File>>,
}

impl Record {
    /// What a resumed conversation has recorded so far is passed over.
    pub fn new(cli: Cli, home: &Home, transcript: &Transcript) -> Self {
        let mut record = Self { cli, folder: home.conversations(), file: None };
        record.file =
            record.open(transcript).and_then(|mut file| file.seek(SeekFrom::End(0)).ok().map(|_| file));
        record
    }

    /// Takes in the lines that were added since the last call.
    pub fn catch_up(&mut self, transcript: &mut Transcript) -> Option<()> {
        if self.file.is_none() {
            self.file = self.open(transcript);
        }
        let (file, mut line) = (self.file.as_mut()?, Vec::new());
        loop {
            line.clear();
            let length = file.take(LONGEST_LINE).read_until(b'\n', &mut line).ok()?;
            if !line.ends_with(b"\n") && (length as u64) < LONGEST_LINE {
                return file.seek_relative(-(length as i64)).ok();
            }
            match (self.cli, serde_json::from_slice::<Value>(&line)) {
                (Cli::Codex, Ok(entry)) => codex::read_record(transcript, &entry),
                (_, Ok(entry)) => gemini::read_record(transcript, &entry),
                _ => {}
            }
        }
    }

    fn open(&self, transcript: &Transcript) -> Option<BufReader<File>> {
        let id = glob::Pattern::escape(&transcript.session()?.id);
        let name = match self.cli {
            Cli::Codex => format!("sessions/*/*/*/rollout-*{id}.jsonl"),
            Cli::Gemini => format!("tmp/*/chats/session-*-{}.jsonl", id.get(..8)?),
            Cli::Claude | Cli::OpenCode => return None,
        };
        let pattern = format!("{}/{name}", glob::Pattern::escape(self.folder.to_str()?));
        let path = glob::glob(&pattern).ok()?.flatten().find(|path| path.is_file())?;
        File::options()
            .read(true)
            .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
            .open(path)
            .ok()
            .map(BufReader::new)
    }
}
