//! What the agent is asked.

use std::path::Path;

pub const NOTHING_MISSING: &str = "NOTHING MISSING";

const FORM: &str = "Each task has this form:

- [ ] Add `slugify` to text.py
  What to do, in enough detail for someone who has not read the document.
  - id: slugify
  - after: scaffold, other-id
  - check: `python3 -m unittest tests.test_slugify`

Keep each task small: one change, with its tests. Give each a short id of its own. List under `after`
the tasks that it needs, and leave the line out if there are none. The check is one shell command, run
from the project's root, that fails before the task is done and passes after it.";

pub fn plan(file: &Path, requirements: &str) -> String {
    format!(
        "Turn the requirements document below into a backlog for coding agents. Look at what the project \
         already has. Implement nothing.\n\nWrite the backlog to the new file {}, or give it as your whole answer. \
         {FORM}\n\nPut scaffolding first: if the project cannot run tests yet, the first task sets that up, \
         with one real test, and the others come after it.\n\n<document>\n{requirements}\n</document>\n",
        file.display()
    )
}

pub fn review(file: &Path, requirements: &str) -> String {
    format!(
        "Every task of this project's backlog is ticked. Compare the project's code and tests with the \
         requirements document below. Implement nothing.\n\nIf every requirement is met, answer with the one line \
         {NOTHING_MISSING}. Otherwise write a task for each thing that is missing to the new file {}, or give \
         the tasks as your whole answer. Start each id with `missing-`. {FORM}\n\n<document>\n{requirements}\n</document>\n",
        file.display()
    )
}

pub fn again(prompt: &str, draft: &str, complaint: &str) -> String {
    format!(
        "{prompt}\nYour last answer was refused: {complaint}\n\n<refused>\n{draft}\n</refused>\n\nGive all of it again, mended.\n"
    )
}
