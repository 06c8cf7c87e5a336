"""Which of the training footage the network must not see until its scores have been calibrated."""

from collections.abc import Mapping

from eventcap.core.files import digest
from eventcap.dataset.batches.sampler import Footage, Sampler
from eventcap.runs.record import HeldBack, RunRecord

HELD_BACK_SHARE = 0.15
ENOUGH_EVENTS = 600
FEWEST_EVENTS_TO_REFIT = 30
FEWEST_WINDOWS_TO_SPLIT = 4
EARLIEST_REJOINING = 0.5


def choose_held_back(videos: Mapping[str, Footage], sampler: Sampler, parent: RunRecord | None) -> HeldBack | None:
    """Whole videos, or the end of a long one. They go by the hash of their id, so every seed holds back the same."""
    learnt = parent.learnt_ids if parent else set()
    fresh = {name: video for name, video in videos.items() if video.events and name not in learnt}
    all_events = sum(len(video.events) for video in fresh.values())
    wanted = min(HELD_BACK_SHARE * all_events, ENOUGH_EVENTS)
    if parent and parent.calibration and wanted < FEWEST_EVENTS_TO_REFIT:
        return None
    starts: dict[str, float] = {}
    events = 0
    for name in sorted(fresh, key=lambda name: digest([name])):
        start = _start_of_last(fresh[name], sampler, wanted - events)
        if events >= wanted or (not start and len(starts) == len(fresh) - 1):
            break
        starts[name] = start
        events += sum(event.start >= start for event in fresh[name].events)
    # The more of the new footage they are, the sooner they join in.
    return HeldBack(starts=starts, until=max(EARLIEST_REJOINING, 1 - 2.5 * events / all_events)) if starts else None


def _start_of_last(video: Footage, sampler: Sampler, events: float) -> float:
    """The start of the last windows that hold so many events. A video of few windows cannot be split."""
    windows = sampler.windows(video, overlap=0)
    if len(windows) >= FEWEST_WINDOWS_TO_SPLIT:
        for window in reversed(windows):
            if sum(event.start >= window.start for event in video.events) >= events:
                return window.start
    return 0.0
