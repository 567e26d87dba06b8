"""Each call in flight holds a socket. Were they to take every file, evidence could not be written."""

import resource

_RESERVED = 128
_MOST = 65_536
_MOST_WITHOUT_A_HARD_LIMIT = 10_240  # macOS calls it unlimited, and refuses more


def room_for_calls() -> int:
    """Raises the process's own limit first, which is usually 256 or 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MOST_WITHOUT_A_HARD_LIMIT if hard == resource.RLIM_INFINITY else min(hard, _MOST)
    if soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    files = max(soft, wanted)
    return max(files - _RESERVED, files // 4)


def lack_of_room(wanted: int, room: int) -> str:
    return f"The limit on open files lets {room:,} calls run at once here, not {wanted:,}. Raise it: ulimit -n"
