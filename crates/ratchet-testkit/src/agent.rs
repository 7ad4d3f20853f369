//! A scripted agent for `--agent-cmd`.

use std::fs;
use std::path::PathBuf;

use crate::TestEnv;

/// Runs a shell script in the slot, and keeps each prompt that it was given.
///
/// The script sees `$RATCHET_TASK_ID`, `$RATCHET_TASK_TITLE`, `$CALL` (1 for a task's first call),
/// `$PROMPT` (a file) and `$NOTES` (a folder that it shares with the test).
pub struct ScriptedAgent {
    /// Must be listed in `sandbox.write`; [`ScriptedAgent::settings`] does that.
    pub notes: PathBuf,
    script: PathBuf,
}

impl ScriptedAgent {
    pub fn new(env: &TestEnv, script: &str) -> Self {
        let notes = env.scratch().join("agent-notes");
        fs::create_dir_all(&notes).unwrap();
        let preamble = format!(
            r#"NOTES='{}'
name=$(printf %s "$RATCHET_TASK_ID" | tr / _)
CALL=1
while [ -e "$NOTES/$name.$CALL.prompt" ]; do CALL=$((CALL + 1)); done
PROMPT="$NOTES/$name.$CALL.prompt"
cat > "$PROMPT"
"#,
            notes.display()
        );
        let path = notes.join("agent.sh");
        fs::write(&path, preamble + script).unwrap();
        Self { notes, script: path }
    }

    pub fn command(&self) -> String {
        format!("sh '{}'", self.script.display())
    }

    /// Settings that select this agent. They end inside `[work]`, so more of its keys may follow.
    pub fn settings(&self) -> String {
        format!("[sandbox]\nwrite = [{:?}]\n\n[work]\nagent_cmd = {:?}\n", self.notes, self.command())
    }

    /// The prompts for one task, in order.
    pub fn prompts(&self, task: &str) -> Vec<String> {
        let name = task.replace('/', "_");
        (1..)
            .map_while(|call| fs::read_to_string(self.notes.join(format!("{name}.{call}.prompt"))).ok())
            .collect()
    }

    /// How often it ran, over all tasks.
    pub fn calls(&self) -> usize {
        let files = fs::read_dir(&self.notes).unwrap().map(|entry| entry.unwrap().path());
        files.filter(|path| path.extension().is_some_and(|extension| extension == "prompt")).count()
    }
}
