"""Calls every tool of `ratchet mcp` with the official SDK's client, in the three-task project."""

import asyncio
import json
import os
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters


async def main() -> None:
    async with Client(StdioServerParameters(command="ratchet", args=["mcp"], env=dict(os.environ))) as client:
        uncalled = {tool.name for tool in (await client.list_tools()).tools}

        async def call(name: str, **arguments: object) -> Any:
            uncalled.discard(name)
            result = await client.call_tool(name, arguments)
            assert not result.is_error, result
            (content,) = result.content
            payload = json.loads(content.text)
            assert result.structured_content in (payload, {"entries": payload})
            return payload

        assert (await call("autopilot_config", maxIterations=9))["maxIterations"] == 9
        assert (await call("autopilot_enable"))["enabled"]
        assert (await call("autopilot_predict"))["action"] == "Work on: Make one"
        Path("one").touch()
        assert (await call("task_complete", taskId="one"))["ticked"]
        assert (await call("autopilot_status"))["tasks"] == {"completed": 1, "total": 3, "percent": 33}
        assert (await call("autopilot_progress"))["bySource"]["file-checklist"]["completed"] == 1
        assert (await call("autopilot_log", last=50))[0]["event"] == "enabled"
        assert (await call("autopilot_learn"))["patterns"]
        assert len((await call("autopilot_history", query="one"))["results"]) == 1
        assert (await call("autopilot_reset"))["reset"]
        assert not (await call("autopilot_disable"))["enabled"]

        made = await call("task_create", description="Make four")
        await call("task_update", taskId=made["taskId"], status="cancelled")
        assert (await call("task_list", status="cancelled"))["total"] == 1

        await call("lessons_add", issue="Dates were parsed in local time", fix="Parse dates as UTC")
        assert "UTC" in json.dumps(await call("lessons_recall", input="parse the dates"))
        (failure,) = (await call("evolve_failures"))["failures"]
        fix = {
            "file": "ratchet.toml",
            "description": "Drop the check",
            "find": "test ! -e broken",
            "replace": "true",
        }
        assert (await call("evolve_submit", fingerprint=failure["fingerprint"], **fix))[
            "result"
        ] == "rejected"
        assert not uncalled, uncalled


asyncio.run(main())
