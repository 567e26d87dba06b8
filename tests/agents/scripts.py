"""Scripts for the model, and a way to look at a repository."""

import subprocess

from tests.support.model_server import Reply

RESUME = {"resume": "last"}


def steps(*turns):
    """Each turn is a list of tools to use, or a reply. After the last, the model says "done"."""

    def script(ask):
        turn = turns[ask.turn - 1] if ask.turn <= len(turns) else "done"
        return Reply(tools=turn) if isinstance(turn, list) else turn

    return script


def read(path, **more):
    return "read_file", {"path": path, **more}


def write(path, content="new"):
    return "write_file", {"path": path, "content": content}


def edit(path, old, new, **more):
    return "edit_file", {"path": path, "old_text": old, "new_text": new, **more}


def listing(**arguments):
    return "list_files", arguments


def search(pattern, **more):
    return "search_files", {"pattern": pattern, **more}


def shell(command, **more):
    return "shell", {"command": command, **more}


def git(folder, *words):
    return subprocess.run(["git", *words], cwd=folder, check=True, capture_output=True, text=True).stdout.strip()
