"""Takes one sample: loads the runners in this process and times them in alternating blocks.

Reads a JSON request on standard input, and prints the seconds per call by case, role and round.
If the request has no cases, prints each role's case names instead.
"""

import ctypes
import json
import random
import sys
import time

MIN_BLOCK_SECONDS = 80e-6
# A longer call has more data than the CPU caches hold, so a warm-up call would only take time.
LONG_CALL_SECONDS = 500e-6


class Runner:
    """A shared library that implements runner.h."""

    def __init__(self, path: str) -> None:
        library = self.library = ctypes.CDLL(path)
        get_name = library.simdrope_gate_name
        get_name.argtypes, get_name.restype = [ctypes.c_size_t], ctypes.c_char_p
        self._run = library.simdrope_gate_run
        self._run.argtypes, self._run.restype = [ctypes.c_size_t] * 2, ctypes.c_char_p
        self.case_names: list[str] = []
        while (name := get_name(len(self.case_names))) is not None:
            self.case_names.append(name.decode())
        self._indices = {case: index for index, case in enumerate(self.case_names)}

    def set_up_case(self, case: str) -> None:
        self.time_calls(case, 0)

    def time_calls(self, case: str, call_count: int) -> float:
        """Returns the seconds per call."""
        index = self._indices[case]
        start = time.perf_counter()
        error_message = self._run(index, call_count)
        seconds = time.perf_counter() - start
        if error_message is not None:
            sys.exit(f"{case}: {error_message.decode()}")
        return seconds / max(call_count, 1)


def shuffle_names(names: list[str]) -> list[str]:
    return random.sample(names, len(names))


def share_buffers(runners: list[Runner]) -> None:
    """Makes the runners that support it use the first such runner's buffers."""
    libraries = [
        runner.library for runner in runners if hasattr(runner.library, "simdrope_gate_borrow")
    ]
    for library in libraries[1:]:
        library.simdrope_gate_borrow(libraries[0].simdrope_gate_buffer)


def time_case(runners: dict[str, Runner], case: str, round_count: int) -> dict[str, list[float]]:
    for role in shuffle_names(list(runners)):
        runners[role].set_up_case(case)
    base = runners["base"]
    is_long = min(base.time_calls(case, 1) for _ in range(2)) > LONG_CALL_SECONDS
    call_count = 1
    while not is_long and base.time_calls(case, call_count) * call_count < MIN_BLOCK_SECONDS:
        call_count *= 2
    seconds: dict[str, list[float]] = {role: [] for role in runners}
    for _ in range(round_count):
        for role in shuffle_names(list(runners)):
            if not is_long:  # warm up: the previous block may have evicted this code and its plan
                runners[role].time_calls(case, 1)
            seconds[role].append(runners[role].time_calls(case, call_count))
    return seconds


def main() -> None:
    request = json.load(sys.stdin)
    paths = request["runners"]
    try:
        # Load in random order, because a runner's load address can change its speed.
        runners = {role: Runner(paths[role]) for role in shuffle_names(list(paths))}
    except (OSError, AttributeError) as error:
        sys.exit(str(error))
    share_buffers(list(runners.values()))
    if request["cases"]:
        cases = shuffle_names(request["cases"])
        seconds = {case: time_case(runners, case, request["round_count"]) for case in cases}
        json.dump(seconds, sys.stdout)
    else:
        json.dump({role: runner.case_names for role, runner in runners.items()}, sys.stdout)


if __name__ == "__main__":
    main()
