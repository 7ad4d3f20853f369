# shellcheck shell=bash
# Installs the four agent CLIs, with OpenCode in both versions. Source it after tools.sh.

npm_tool agent-clis @anthropic-ai/claude-code@2.1.361 @openai/codex@0.182.0 @google/gemini-cli@0.72.0 opencode-ai@1.19.6
npm_tool opencode2 @opencode/cli@2.2.5
